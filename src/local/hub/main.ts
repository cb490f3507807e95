// A cluster's endpoint: a load balancer or a virtual IP. It runs in the hub's folder and network namespace.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { namesIn, readIfThere, setFile } from '../files.js';
import { API_PORT, cableOf, HUB_ADDRESS, splice } from '../network.js';
import { writePidFile } from '../pid-file.js';
import { STORE_FOLDER, STORE_RELAY_PORT, STORE_SOCKET } from '../store-relay.js';
import { type BackendState, Balancer } from './balancer.js';
import { FORWARD_FILE, Forwarder } from './forwarder.js';
import { VIRTUAL_IP_FILE, VIRTUAL_IP_HOLDER_FILE, VirtualIp } from './virtual-ip.js';

const UPDATE_MS = 100;

const balancer = new Balancer(API_PORT);
const virtualIp = new VirtualIp(API_PORT);
const forwarder = new Forwarder(API_PORT);
let endpoint: Balancer | VirtualIp | Forwarder = balancer;

function backendStates(): Map<string, BackendState> {
  const backendStateOf = (address: string): BackendState =>
    readIfThere(join('backends', address)) === 'serving' ? 'serving' : 'leaving';
  return new Map(namesIn('backends').map((address) => [address, backendStateOf(address)]));
}

/** A machine's cable goes with its network namespace. */
function poweredOn(): string[] {
  const devices = readFileSync('/proc/self/net/dev', 'utf8');
  return namesIn('backends').filter((address) => devices.includes(`${cableOf(address)}:`));
}

function update(): void {
  forwarder.update(readIfThere(FORWARD_FILE));
  endpoint = forwarder.address ? forwarder : existsSync(VIRTUAL_IP_FILE) ? virtualIp : balancer;
  balancer.update(endpoint === balancer ? backendStates() : new Map());
  virtualIp.update(endpoint === virtualIp ? poweredOn() : []);
  setFile(VIRTUAL_IP_HOLDER_FILE, virtualIp.holder);
}

// A socket stays in the namespace where it was made, so this one listens on the host's loopback: the only way in.
// If the process that sends it dies first, nothing keeps this one alive.
const [, relay] = (await once(process, 'message')) as [unknown, Server];
const inside = createServer().listen(API_PORT, HUB_ADDRESS);
for (const server of [relay, inside]) server.on('connection', (client) => void endpoint.accept(client));
const store = join('..', '..', STORE_FOLDER, STORE_SOCKET);
createServer((client) => splice(client, connect(store))).listen(STORE_RELAY_PORT, HUB_ADDRESS);
update();
setInterval(update, UPDATE_MS);
await once(inside, 'listening');
writePidFile('pid');
