// A cluster's load balancer. It runs in the hub's folder and network namespace.
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { namesIn, readIfThere } from '../files.js';
import { API_PORT, HUB_ADDRESS } from '../network.js';
import { writePidFile } from '../pid-file.js';
import { Balancer, type Duty } from './balancer.js';

const UPDATE_MS = 100;

function duties(): Map<string, Duty> {
  const dutyOf = (address: string): Duty =>
    readIfThere(join('backends', address)) === 'serving' ? 'serving' : 'leaving';
  return new Map(namesIn('backends').map((address) => [address, dutyOf(address)]));
}

// A socket stays in the namespace where it was made, so this one listens on the host's loopback: the only way in.
// If the process that sends it dies first, nothing keeps this one alive.
const [, relay] = (await once(process, 'message')) as [unknown, Server];
const inside = createServer().listen(API_PORT, HUB_ADDRESS);
const balancer = new Balancer(API_PORT);
for (const server of [relay, inside]) server.on('connection', (client) => void balancer.accept(client));
balancer.update(duties());
setInterval(() => balancer.update(duties()), UPDATE_MS);
await once(inside, 'listening');
writePidFile('pid');
