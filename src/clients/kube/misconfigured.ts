/** Settings that no server's recovery would fix. A process that is starting exits on this, and waits out any other failure. */
export class Misconfigured extends Error {
  override name = 'Misconfigured';
}
