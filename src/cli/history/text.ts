// What `history` prints for a person.
import { MachineDeployments } from '../../api/pool.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { listed, table } from '../../api/text.js';
import { timestamp } from '../../objects/conditions.js';
import { ageOf } from '../duration.js';
import { grouped, type Item, type Operations } from './items.js';
import { type Audit, type Entry, inTimeOrder } from './step.js';

/** A command for a fleet writes its entries within this time of each other. */
const ONE_COMMAND_MS = 60_000;
/** A full stop in quotes, as in the reason for a hold, ends no sentence. */
const FIRST_SENTENCE = /^(?:"(?:[^"\\]|\\.)*"|[^"])*?\.(?= )/;

const timeOf = (at: string): string => timestamp(Date.parse(at));
const lasting = ({ durationSeconds }: { durationSeconds: number }): string => ageOf(durationSeconds * 1_000);
const outcomeOf = ({ outcome, supersededBy }: Item): string => (supersededBy ? `gave way to ${supersededBy}` : outcome);

/** With an empty line between them. */
export function paragraphs(...sections: string[][]): string[] {
  return sections.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])).slice(1);
}

export function retentionOf(seconds: number): string {
  return `Temporal keeps a run for ${ageOf(seconds * 1_000)} after it has ended.`;
}

/** `names` are the columns that tell whose operation it is. */
export function operationTable(items: Item[], names: ('namespace' | 'name')[] = []): string[] {
  const rows = items.map((item) => [
    ...names.map((key) => (key === 'name' && item.earlierObject ? `${item.name} (deleted)` : item[key])),
    timeOf(item.startedAt),
    item.saga,
    String(item.generation),
    lasting(item),
    outcomeOf(item),
    item.cause ?? '-',
  ]);
  const headings = ['STARTED', 'OPERATION', 'GENERATION', 'DURATION', 'OUTCOME', 'CAUSE'];
  return rows[0] ? table([[...names.map((key) => key.toUpperCase()), ...headings], ...rows]) : [];
}

/** One object's operations, each above its steps, and the entries between them. */
export function stepTable(items: Item[], entries: Entry[]): string[] {
  const operations = items.map((item) => {
    const { startedAt: at, saga, generation, cause, steps = [] } = item;
    const own = [
      timeOf(at),
      saga,
      lasting(item),
      outcomeOf(item),
      '-',
      `Generation ${generation}${cause ? `: ${cause}` : ''}`,
    ];
    return { at, rows: [own, ...steps.map((entry) => cellsOf(entry, '  '))] };
  });
  const blocks = inTimeOrder([...entries.map((entry) => ({ at: entry.at, rows: [cellsOf(entry)] })), ...operations]);
  const headings = ['TIME', 'STEP', 'DURATION', 'OUTCOME', 'BY', 'DETAIL'];
  return blocks[0] ? table([headings, ...blocks.flatMap(({ rows }) => rows)]) : [];
}

/** The same for each control plane that has more to show than audit entries. */
export function stepSections({ items, entries = [] }: Operations): string[] {
  const [operations, outside] = [grouped(items, ({ uid }) => uid), grouped(entries, (one) => one.controlPlane.uid)];
  const owners = [...items, ...entries.filter(({ type }) => type !== 'audit').map(({ controlPlane }) => controlPlane)];
  const sections = [...grouped(owners, ({ uid }) => uid)].map(([uid, [{ namespace, name }]]) => {
    const own = operations.get(uid) ?? [];
    const title = `${namespace}/${name}${own[0]?.earlierObject ? ` (deleted, UID ${uid})` : ''}:`;
    return { title, lines: stepTable(own, outside.get(uid) ?? []) };
  });
  sections.sort((a, b) => a.title.localeCompare(b.title));
  return paragraphs(...sections.map(({ title, lines }) => [title, ...lines]));
}

function cellsOf(entry: Entry, indent = ''): string[] {
  if (entry.type === 'audit') {
    const { at, action, by = '-', object } = entry;
    const where = object.kind === RolloutPolicies.kind ? `${nameOf(object)}: ` : '';
    return [timeOf(at), indent + action, '-', '-', by, where + detailOf(entry)];
  }
  const { type, at, name = '', message, outcome, attempts = 1, failure } = entry;
  // The advice that follows a wait's first sentence is for while it lasts.
  const said = type === 'step' || outcome === 'running' ? message : (message.match(FIRST_SENTENCE)?.[0] ?? message);
  const failed = outcome === 'failed' ? attempts : attempts - 1;
  const cause = `${failed} ${failed === 1 ? 'attempt' : 'attempts'} failed${failure ? `: ${failure}` : ''}`;
  const step = type === 'step' ? name : `${type}${name && ` (${name})`}`;
  return [timeOf(at), indent + step, lasting(entry), outcome, '-', failed > 0 ? `${said} (${cause})` : said];
}

/** What one person did to many objects at once, as in a freeze, is one line. */
export function auditTable(audit: Audit[], withObjects: boolean): string[] {
  const commands: [Audit, ...Audit[]][] = [];
  const latest = new Map<string, { command: Audit[]; names: Set<string> }>();
  for (const entry of audit) {
    const key = JSON.stringify([entry.message, entry.by, entry.reason]);
    const { command = [], names } = latest.get(key) ?? {};
    const isNear = Date.parse(entry.at) - Date.parse(command.at(-1)?.at ?? '') <= ONE_COMMAND_MS;
    if (isNear && names && !names.has(nameOf(entry.object))) {
      command.push(entry);
      names.add(nameOf(entry.object));
    } else {
      const begun: [Audit] = [entry];
      commands.push(begun);
      latest.set(key, { command: begun, names: new Set([nameOf(entry.object)]) });
    }
  }
  const rows = commands.map((entries) => {
    const [first] = entries;
    const objects = listed(entries.map(({ object }) => nameOf(object)).sort());
    return [timeOf(first.at), first.action, first.by ?? '-', detailOf(first), ...(withObjects ? [objects] : [])];
  });
  return rows[0] ? table([['TIME', 'ACTION', 'BY', 'DETAIL', ...(withObjects ? ['OBJECTS'] : [])], ...rows]) : [];
}

function detailOf({ message, reason }: Audit): string {
  return reason ? `${message}: ${JSON.stringify(reason)}` : message;
}

function nameOf({ kind, namespace, name }: Audit['object']): string {
  if (kind === RolloutPolicies.kind) return `policy/${name}`;
  return `${namespace}/${kind === MachineDeployments.kind ? 'pool/' : ''}${name}`;
}
