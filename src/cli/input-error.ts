/** Wrong usage or input, which exits with 2. Any other error exits with 1. */
export class InputError extends Error {
  override name = 'InputError';
}
