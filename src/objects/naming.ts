export interface Named {
  desired: { nameTemplate: string; nameVariables: Record<string, string> };
  cluster?: { metadata: { name: string } };
}

/** Kubernetes' alphabet for generated names, which spells no words. */
export const NAME_ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';
export const RANDOM_LENGTH = 5;

/** Of a label's value, and of a Machine's name. */
export const MAX_NAME = 63;
const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export function machineName({ desired, cluster }: Named, random: string): string {
  const variables = new Map(
    Object.entries({ ...desired.nameVariables, '.cluster.name': cluster?.metadata.name, '.random': random }),
  );
  const name = desired.nameTemplate.replace(
    /\{\{-?\s*([\w.]+)\s*-?\}\}/g,
    (action, variable: string) => variables.get(variable) ?? action,
  );
  return name.length > MAX_NAME && !name.includes('{{') ? name.slice(0, MAX_NAME - RANDOM_LENGTH) + random : name;
}

export function nameTemplateFault(o: Named): string | undefined {
  const [one, other] = [machineName(o, 'bbbbb'), machineName(o, 'ccccc')];
  const field = 'spec.machineNaming.template';
  if (one.includes('{{'))
    return `${field} may use only .cluster.name, ${Object.keys(o.desired.nameVariables).join(', ')} and .random`;
  if (one === other) return `${field} must contain {{ .random }}`;
  return DNS_SUBDOMAIN.test(one) ? undefined : `${field} gives ${JSON.stringify(one)}, which is not a DNS name`;
}

/** A name as a label value, hashed as upstream does where it is too long to be one. */
export function asLabelValue(name: string): string {
  if (name.length <= MAX_NAME) return name;
  const fnv1a = [...Buffer.from(name)].reduce((hash, byte) => Math.imul(hash ^ byte, 16_777_619) >>> 0, 2_166_136_261);
  return `hash_${Buffer.from(fnv1a.toString(16).padStart(8, '0'), 'hex').toString('base64url')}_z`;
}

/** Upstream's webhook refuses such a Cluster: all that belongs to one is found by a label with its name. */
export function clusterNameFault(name: string): string | undefined {
  return name.length > MAX_NAME
    ? `has ${name.length} characters, but a Cluster's name becomes a label's value and may have ${MAX_NAME} at most`
    : undefined;
}
