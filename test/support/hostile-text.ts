/** YAML whose aliases double 45 times over. */
export const doubling = (seed) =>
  [`a0: &a0 ${seed}`, ...Array.from({ length: 45 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`)].join('\n');

/** Text that would clear a terminal, colour it and turn its writing round. */
export const STEERING = 'a\u001b[2J\u009b1m\u202e\u007f\r\u2028\u{e0041}b';
/** A character that a terminal obeys. */
export const OBEYED = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}]/u;
