/** Could a new node join right now? `idle` has no token and needs none; `skipped` joins by no bootstrap token. */
export type Verdict = 'canJoin' | 'idle' | 'cannotJoin' | 'unknown' | 'skipped';

export interface Finding {
  reason: string;
  /** What is wrong, and what a person can do. */
  message: string;
}

/** It is printed and logged, so it holds a token's public ID and never its secret. */
export interface Answer {
  verdict: Verdict;
  summary: string;
  token?: { id: string; source: 'download' | 'inline'; expires?: string };
  /** The Machines that have no Node yet. */
  waiting: string[];
  findings: Finding[];
}

export function plainly(verdict: Verdict, summary: string): Answer {
  return { verdict, summary, waiting: [], findings: [] };
}
