import { Box } from './box.js';
import { Hub } from './hub.js';

// `dir` is the folder that `localRole` was given.

/** Stops every machine and hub, and keeps their folders. Stop the local role first, or it starts them again. */
export async function stopAll(dir: string): Promise<void> {
  await Promise.all(Box.all(dir).map((box) => box.daemon.stop()));
  await Promise.all(Hub.all(dir).map((hub) => hub.daemon.stop()));
}

/** Pulls the plug of a Machine's host. It stays off until `powerOn`, whatever restarts meanwhile. */
export async function powerOff(dir: string, name: string): Promise<void> {
  await named(dir, name).powerOff();
}

export async function powerOn(dir: string, name: string): Promise<void> {
  await named(dir, name).powerOn();
}

/** Silently drops all of a machine's traffic, until `heal` or its next start. */
export async function cutOff(dir: string, name: string): Promise<void> {
  await named(dir, name).plug(false);
}

export async function heal(dir: string, name: string): Promise<void> {
  await named(dir, name).plug(true);
}

export function pluggedInto(dir: string, hub: Hub): Box[] {
  return Box.all(dir).filter((box) => box.identity()?.hubId === hub.id);
}

function named(dir: string, name: string): Box {
  const [box, another] = Box.all(dir).filter((candidate) => candidate.identity()?.name === name);
  if (!box || another) throw new Error(`${dir} has ${box ? 'more than one' : 'no'} machine named ${name}`);
  return box;
}
