import type { PodController } from '../../api/core.js';
import type { Write } from '../distro.js';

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

export function setImage(object: PodController, container: string, image: Image): Write {
  const patch = { spec: { template: { spec: { containers: [{ name: container, image: printImage(image) }] } } } };
  return { verb: 'patch', object, patch, strategic: true };
}
