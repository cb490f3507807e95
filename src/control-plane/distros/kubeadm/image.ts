import type { PodController } from '../../../api/core.js';
import type { Write } from '../../../objects/write.js';

export interface Image {
  repository: string;
  name: string;
  tag: string;
}

/** A digest is dropped, since it could not hold for another tag. */
export function imageOf({ spec }: PodController, container: string): Image | undefined {
  const reference = spec.template.spec.containers?.find(({ name }) => name === container)?.image;
  const [, repository = '', name, tag = ''] = reference?.match(/^(?:([^@]*)\/)?([^/:@]+)(?::([^@]+))?(?:@.*)?$/) ?? [];
  return name ? { repository, name, tag } : undefined;
}

export function printImage({ repository, name, tag }: Image): string {
  return `${repository ? `${repository.replace(/\/$/, '')}/` : ''}${name}:${tag}`;
}

/** `volumes` are merged by name in the same write, so that the pods are replaced once. */
export function setImage(object: PodController, container: string, image: Image, volumes: object[] = []): Write {
  const spec = { containers: [{ name: container, image: printImage(image) }], ...(volumes.length > 0 && { volumes }) };
  return { verb: 'patch', object, patch: { spec: { template: { spec } } }, strategic: true };
}
