import { listed, markdown, plain, table } from '../../api/text.js';
import { signed } from '../../objects/audit.js';
import { holdTitle } from '../../objects/hold.js';
import { sizeSentence } from '../model/database-size.js';
import { toleranceSentence } from '../model/tolerance.js';
import type { Explanation, Row } from './explanation.js';
import { holdSentence, pacingSentence } from './pacing.js';

// One explanation, for the terminal and for the Temporal UI.

const HEADINGS = ['MACHINE', 'VERSION', 'NODE', 'ETCD MEMBER', 'NOTE'];
/** Temporal keeps 20,000 bytes of details, and each reconcile stores them in the history. */
const MAX_ROWS = 15;

/** Label and text. A label that is empty goes on from the line above. */
function answersOf(explanation: Explanation, age = ''): [string, string][] {
  const { serving, etcd, externalEtcd, state, reason, saga, cause, since, message, advice, warnings } = explanation;
  const lines = (label: string, texts: string[]): [string, string][] =>
    texts.map((text, at) => [at === 0 ? label : '', text]);
  return [
    ['Serving', serving === undefined ? 'unknown: the cluster could not be read' : serving ? 'yes' : 'no'],
    ['Quorum', etcd ? toleranceSentence(etcd, serving) : externalEtcd ? 'etcd is external' : 'unknown'],
    ...lines('Operation', saga ? [cause ? `${saga}: ${cause}` : saga] : []),
    ...lines('Progress', explanation.progress ? [explanation.progress] : []),
    ...lines('Pacing', explanation.pacing ? [pacingSentence(explanation.pacing)] : []),
    ...lines('Hold', holdLines(explanation)),
    ...lines(
      'Override',
      explanation.override
        ? [`This change waits for no hold or policy. Overridden${signed(explanation.override)}.`]
        : [],
    ),
    ['State', `${state}${reason && reason !== state ? ` (${reason})` : ''}${since ? ` since ${since}${age}` : ''}.`],
    ['', message],
    ...lines('What is safe', advice),
    ...lines('Attention', warnings),
  ];
}

function holdLines({ hold, holds = [] }: Explanation): string[] {
  const placed = holds
    .filter(({ at }) => at)
    .map((one) => `The ${holdTitle(one)} was placed${signed({ ...one, reason: undefined })}.`);
  return hold === undefined ? [] : [holdSentence(hold), ...placed];
}

function cellsOf({ machine, version, node, nodeState, member, memberState, note }: Row): string[] {
  // The three mostly share a name, and saying it once keeps the table narrow.
  const named = (name: string | undefined, state: string | undefined, known: string | undefined): string =>
    name && name !== known ? `${name}: ${state}` : (state ?? '-');
  return [
    machine ?? '-',
    version ?? '-',
    named(node, nodeState, machine),
    named(member, memberState, node ?? machine),
    note ?? '',
  ];
}

/** Only the terminal has these. An idle workflow's details would show them for days after they were true. */
function sizesOf({ rows }: Explanation): [string, string][] {
  const sizes = rows.flatMap((row) => {
    const size = sizeSentence(row);
    return size ? `${row.machine ?? row.member}: ${size}` : [];
  });
  return sizes.map((text, at) => [at === 0 ? 'etcd size' : '', text]);
}

function expiriesOf({ authorities }: Explanation): [string, string][] {
  return authorities.map(({ secret, notAfter }, at) => [at === 0 ? 'CAs expire' : '', `${secret}: ${notAfter}`]);
}

export function asText(explanation: Explanation, age?: string): string[] {
  const { kind, namespace, name, version, rows } = explanation;
  const answers = [
    ...answersOf(explanation, age && `, ${age} ago`),
    ...sizesOf(explanation),
    ...expiriesOf(explanation),
  ];
  return [
    plain(`${kind} ${namespace}/${name}, ${version}`),
    '',
    ...table(answers.map(([label, text]) => [label && `${label}:`, text])),
    '',
    ...(rows.length > 0 ? table([HEADINGS, ...rows.map(cellsOf)]) : ['No Machines.']),
  ];
}

/** The UI gives this half a page and pads no table cell, so the table is a block of code, with its notes below it. */
export function asMarkdown(explanation: Explanation): string {
  const { rows } = explanation;
  const shown = rows.slice(0, MAX_ROWS);
  const answers = answersOf(explanation).map(([label, text]) => `${label ? `\n**${label}:**` : ''} ${markdown(text)}`);
  const grid = table([HEADINGS, ...shown.map(cellsOf)].map((cells) => cells.slice(0, -1)));
  const notes = [...new Set(shown.flatMap(({ note }) => note ?? []))].map((note) => {
    const names = shown
      .filter((row) => row.note === note)
      .map(({ machine, member, node }) => machine ?? member ?? node ?? '');
    return `- ${markdown(`${listed(names)}: ${note}`)}`;
  });
  const more = rows.length > MAX_ROWS ? [`- And ${rows.length - MAX_ROWS} more.`] : [];
  const block = rows.length > 0 ? grid.map((line) => `    ${line}`) : [];
  return [answers.join('').trim(), '', ...block, '', ...notes, ...more].join('\n').trimEnd();
}
