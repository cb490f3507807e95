import { Readable } from 'node:stream';
import { causeOf } from '../../api/cause.js';
import { Meter } from '../../clients/kube/limits.js';
import { StoreError } from '../../clients/s3/answers.js';
import { AT_ONCE } from '../catalogue.js';
import { type Change, type Manifest, rangeOf, Segment, segmentName } from '../format.js';
import type { Repository } from '../repository.js';

const MAX_SEGMENT_BYTES = 256 * 2 ** 20;

export interface Replayed {
  /** The last change of each key, in the order in which they were made. */
  changes: Map<string, Change>;
  revision: number;
  /** They have every change up to this time. */
  until: string;
  /** Why later changes that are stored cannot be used. */
  problem?: string;
}

/** The changes that follow a snapshot, up to a time or to the first gap. Segments may overlap. */
export async function replay(repository: Repository, backup: Manifest, upTo = Infinity): Promise<Replayed> {
  const changes = new Map<string, Change>();
  let { revision, takenAt: until } = backup;
  const reach = (time: number): void => {
    if (time > Date.parse(until)) until = new Date(Math.min(time, upTo)).toISOString();
  };
  if (!backup.chain) return { changes, revision, until };

  let damage: string | undefined;
  let isPast = false;
  const segments = Readable.from(keysAfter(repository, backup)).map(
    (key: string) => segmentAt(repository, backup, key),
    AT_ONCE,
  ) as AsyncIterable<Segment | string>;
  for await (const segment of segments) {
    // Another segment may cover the same revisions.
    if (typeof segment === 'string') damage ??= segment;
    if (typeof segment === 'string' || segment.last <= revision) continue;
    if (segment.first > revision + 1) {
      if (!isPast) damage ??= `the store lacks revision ${revision + 1}`;
      break;
    }
    damage = undefined;
    const applied = revision;
    const later = segment.changes.filter((change) => change.revision > applied);
    // Another replica may have received it sooner, so the segments that overlap this one are still read.
    const tooLate = later.find(({ at }) => Date.parse(at) > upTo);
    for (const change of tooLate ? later.slice(0, later.indexOf(tooLate)) : later) {
      changes.delete(change.key);
      changes.set(change.key, change);
    }
    [revision, isPast] = [tooLate ? tooLate.revision - 1 : segment.last, tooLate !== undefined];
    reach(Date.parse((tooLate ? tooLate.after : segment.until) ?? ''));
    if (Date.parse(until) >= upTo) break;
  }
  return { changes, revision, until, problem: damage };
}

async function* keysAfter(
  repository: Repository,
  { timeline, chain = '', revision }: Manifest,
): AsyncGenerator<string> {
  for await (const { Key } of repository.bucket.list(repository.chainFolder(timeline, chain)))
    if ((rangeOf(Key)?.last ?? 0) > revision) yield Key;
}

/** Or what is wrong with it. A store that fails is no gap, so that is thrown. */
async function segmentAt(
  repository: Repository,
  { timeline, chain }: Manifest,
  key: string,
): Promise<Segment | string> {
  try {
    const signed = await new Meter(key, MAX_SEGMENT_BYTES).read(repository.read(key));
    const { data } = Segment.safeParse(repository.keys.authentic(signed));
    const isInPlace = data && repository.isHome(data, timeline) && data.chain === chain;
    return isInPlace && key.endsWith(segmentName(data)) ? data : `${key} was not written for this backup`;
  } catch (error) {
    if (error instanceof StoreError) throw error;
    return causeOf(error);
  }
}
