import { expect, test, vi } from 'vitest';
import { Downloads } from '../../../activities/local/downloads.js';

test('a download that fails after its first pass has ended is reported by the next, and then begins again', async () => {
  const downloads = new Downloads(1);
  let fail: (error: Error) => void;
  const start = vi.fn(() => new Promise((_, reject) => (fail = reject)));
  expect([await downloads.finish('a', start), await downloads.finish('a', start)]).toEqual([false, false]);
  fail(new Error('no network'));
  await expect(downloads.finish('a', start)).rejects.toThrow('no network');
  expect(start).toHaveBeenCalledOnce();
  expect(await downloads.finish('a', async () => {})).toBe(true);
});
