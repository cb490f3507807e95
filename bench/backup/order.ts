import { Keys } from '../../src/backup/keys.js';
import { Repository } from '../../src/backup/repository.js';
import type { StoreAccess } from '../../src/clients/s3/bucket.js';

/** What a child process needs to reach the store, as JSON. */
export interface Order extends Omit<StoreAccess, 'endpoint'> {
  endpoint: string;
  identity: string;
}

export async function repositoryOf({ endpoint, identity, ...rest }: Order): Promise<Repository> {
  const access = { ...rest, endpoint: new URL(endpoint) };
  return new Repository({ access, keys: await Keys.parse(identity, 'the key'), namespace: 'default' }, 'demo');
}
