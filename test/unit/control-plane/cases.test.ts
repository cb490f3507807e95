import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SHARED } from '../../support/shared.js';
import { planOf } from '../../support/snapshot.js';

const folder = join(SHARED, 'cases');
const read = (name) => JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'));

describe('the shared cases', () => {
  it.skipIf(!existsSync(folder))('get their expected answers', () => {
    const cases = Object.entries(read('expected'));
    expect(cases.length).toBeGreaterThan(0);
    for (const [name, want] of cases) {
      const { next, outdated, status } = planOf(read(name));
      const check = (value) => expect.soft(value, name);
      check(next).toEqual(expect.toBeOneOf(want.next.map((step) => expect.objectContaining(step))));
      if (want.reason) check(next.reason).toMatch(new RegExp(want.reason, 'i'));
      if (want.outdated) check(outdated.map(({ machine }) => machine).sort()).toEqual(want.outdated);
      if (want.field) for (const { fields } of outdated) check(fields.join()).toContain(want.field);
      const conditions = Object.fromEntries(status.conditions.map((condition) => [condition.type, condition.status]));
      if (want.status) check({ ...status, conditions }).toMatchObject(want.status);
    }
  });
});
