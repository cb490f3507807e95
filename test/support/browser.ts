import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

export const CHROMIUM = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find(existsSync);

/** A page that can load nothing but `origin`. */
export async function openBrowser(origin: string) {
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  const page = await browser.newPage({ baseURL: origin, viewport: { width: 1500, height: 980 } });
  page.setDefaultTimeout(60_000);
  return { page, close: () => browser.close() };
}

/** A picture of commands and their output, for the docs. */
export async function pictureOfTerminal(path: string, transcript: string) {
  const { page, close } = await openBrowser('http://127.0.0.1');
  const style =
    'margin:0;padding:20px;width:1240px;white-space:pre-wrap;font:13px/1.4 DejaVu Sans Mono;background:#1b1e23;color:#dde';
  await page.setContent(`<body style="margin:0"><pre style="${style}"></pre>`);
  await page.locator('pre').evaluate((pre, text) => pre.append(text), transcript);
  await page.locator('pre').screenshot({ path });
  await close();
}
