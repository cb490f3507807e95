import type { Socket } from 'node:net';

// Every cluster has a network of its own, so all of them use the same addresses.

export const HUB_ADDRESS = '10.77.0.1';
export const PREFIX_LENGTH = 16;
export const BRIDGE = 'br0';
export const API_PORT = 6443;

/** The address of the network's nth machine. */
export function addressOf(index: number): string {
  const host = index + 11;
  return `10.77.${host >> 8}.${host & 255}`;
}

/** The network of the pods on the machine at `address`. It is clear of kubeadm's default for Services, 10.96.0.0/12. */
export function podNetworkOf(address: string): string {
  const [, , high, low] = address.split('.');
  return `10.${128 + Number(high)}.${low}.0/24`;
}

/** Fixed, so that the neighbours' ARP caches stay right when a machine comes back. */
export function macOf(address: string): string {
  return ['02', '00', ...address.split('.').map((part) => Number(part).toString(16).padStart(2, '0'))].join(':');
}

/** The hub's end of a machine's cable. */
export function cableOf(address: string): string {
  return `v${address}`;
}

/** Joins two connections until either ends. */
export function splice(a: Socket, b: Socket): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.setNoDelay().pipe(to);
    from.on('error', () => to.destroy()).on('close', () => to.destroySoon());
  }
}
