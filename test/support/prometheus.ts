import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LOOPBACK, portFor } from '../../src/local/stack/ports.js';
import { flags, startServer } from '../../src/local/stack/server.js';
import { installed } from '../../src/local/tools.js';

export interface Series {
  labels: Record<string, string>;
  value: number;
}

/** A real Prometheus on loopback, which scrapes and evaluates every second, and labels its targets as a PodMonitor does. */
export async function startPrometheus(dir: string, metricsUrls: string[], rules: object) {
  await mkdir(dir, { recursive: true });
  const targets = metricsUrls.map((url) => new URL(url).host);
  const job = {
    job_name: 'quorate',
    honor_labels: true,
    static_configs: [{ targets, labels: { namespace: 'quorate-system' } }],
  };
  const global = { scrape_interval: '1s', evaluation_interval: '1s' };
  await writeFile(join(dir, 'rules.json'), JSON.stringify(rules));
  await writeFile(
    join(dir, 'config.json'),
    JSON.stringify({ global, rule_files: ['rules.json'], scrape_configs: [job] }),
  );
  const address = `${LOOPBACK}:${await portFor(dir, 'prometheus')}`;

  async function api(path: string, parameters: Record<string, string> = {}) {
    const answer = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    if (answer.status !== 'success') throw new Error(`${answer.error}: ${JSON.stringify(parameters)}`);
    return answer.data;
  }
  const query = async (expr: string): Promise<Series[]> =>
    (await api('query', { query: expr })).result.map(({ metric, value }) => ({ labels: metric, value: +value[1] }));

  const server = await startServer({
    name: 'Prometheus',
    command: [
      join(await installed(['prometheus==2.34.0']), 'prometheus'),
      ...flags({
        'config.file': join(dir, 'config.json'),
        'storage.tsdb.path': join(dir, 'data'),
        'web.listen-address': address,
      }),
    ],
    logPath: join(dir, 'prometheus.log'),
    probe: () => query('up'),
  });
  return { api, query, stop: server.stop };
}
