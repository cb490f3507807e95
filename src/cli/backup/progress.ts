import { timestamp } from '../../objects/conditions.js';
import { printWarning } from '../output.js';

const GAP_MS = 2_000;

/** Prints each phase as it begins, and its progress now and then, on standard error. */
export function progressPrinter(): (phase: string, percent?: number) => void {
  let last = { phase: '', line: '', at: 0 };
  return (phase, percent) => {
    const line = percent === undefined ? phase : `${phase}: ${Math.floor(percent)}%`;
    if (line === last.line || (phase === last.phase && Date.now() < last.at + GAP_MS)) return;
    last = { phase, line, at: Date.now() };
    printWarning(`${timestamp(last.at)}  ${line}`);
  };
}
