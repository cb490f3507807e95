// What a local machine runs once it has booted: the relay, the kubelet and the bootstrap data.
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { runKubelet } from '../kubelet/kubelet.js';
import { API_PORT, HUB_ADDRESS, splice } from '../network.js';
import { STORE_RELAY_PORT } from '../store-relay.js';
import { bootstrap } from './bootstrap.js';
import { startRealKubelet } from './real-kubelet/start.js';
import { IDENTITY_FILE, type Identity, USER_DATA_FILE } from './seed.js';

const seed = (file: string): string => readFileSync(`/quorate/seed/${file}`, 'utf8');
const identity: Identity = JSON.parse(seed(IDENTITY_FILE));

for (const folder of ['/var/lib/quorate', '/var/log/pods']) mkdirSync(folder, { recursive: true });
if (!existsSync('/etc/hostname')) {
  writeFileSync('/etc/passwd', 'root:x:0:0:root:/root:/bin/sh\n');
  writeFileSync('/etc/group', 'root:x:0:\n');
  writeFileSync('/etc/hosts', `127.0.0.1 localhost\n${identity.address} ${identity.name}\n`);
  writeFileSync('/etc/hostname', `${identity.name}\n`);
  // On Debian, awk and others in /usr/bin are links through this folder.
  symlinkSync('/quorate/alternatives', '/etc/alternatives');
}

// The cluster's endpoint is a loopback port, so that it is the same here as on the host.
createServer((client) => splice(client, connect(API_PORT, HUB_ADDRESS))).listen(identity.relayPort, '127.0.0.1');
if (identity.storePort)
  createServer((client) => splice(client, connect(STORE_RELAY_PORT, HUB_ADDRESS))).listen(
    identity.storePort,
    '127.0.0.1',
  );

await bootstrap(seed(USER_DATA_FILE), identity.name, async () => {
  if (identity.kubelet === 'Real') await startRealKubelet(identity);
  else void runKubelet(identity);
});
