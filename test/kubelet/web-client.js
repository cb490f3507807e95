// Runs on a cluster's network as a load balancer's client. Twice a second it asks every machine's node port at once, and
// prints the first answer, or an empty line if none comes. Usage: web-client.js FOLDER_OF_ADDRESSES PORT
import { readdirSync } from 'node:fs';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const PAUSE_MS = 500;
const DEADLINE_MS = 10_000;
const [addresses, port] = process.argv.slice(2);

function ask(host) {
  return new Promise((resolve, reject) =>
    get({ host, port, agent: false, signal: AbortSignal.timeout(DEADLINE_MS) }, (response) =>
      response.statusCode === 200 ? resolve(text(response)) : reject(response.resume().statusCode),
    ).on('error', reject),
  );
}

for (; ; await sleep(PAUSE_MS))
  void Promise.any(readdirSync(addresses).map(ask)).then(
    (answer) => console.log(answer.trim()),
    () => console.log(),
  );
