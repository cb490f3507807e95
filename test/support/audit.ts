import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { flags } from '../../src/local/stack/server.js';
import { scratchDir } from './stack.js';

/** An API server's own record of every request but its own, written before the request is served. */
export function auditLog() {
  const dir = scratchDir();
  const [policy, path] = [join(dir, 'policy.json'), join(dir, 'audit.log')];
  const rules = [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', omitStages: ['ResponseStarted', 'ResponseComplete'] },
  ];
  writeFileSync(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
  const lines = () => readFileSync(path, 'utf8').split('\n').slice(0, -1);
  return {
    flags: flags({ 'audit-policy-file': policy, 'audit-log-path': path, 'audit-log-mode': 'blocking' }),

    /** Returns a function that gives the kinds of request made since, such as `get pods/portforward`. */
    fromNow() {
      const start = lines().length;
      return () => {
        const requests = lines()
          .slice(start)
          .map((line) => JSON.parse(line))
          .map(({ verb, objectRef: to }) => `${verb} ${[to?.resource, to?.subresource].filter(Boolean).join('/')}`);
        return [...new Set(requests)].sort();
      };
    },

    remove: () => rmSync(dir, { recursive: true, force: true }),
  };
}

export function nonReads(requests: string[]) {
  return requests.filter((request) => !/^(get|list|watch) /.test(request));
}
