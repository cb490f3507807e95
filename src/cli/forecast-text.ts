import { PacedWait } from '../api/names.js';
import type { Tolerance } from '../api/temporal/standing.js';
import { listed, table } from '../api/text.js';
import { holdSentence, pacingSentence } from '../control-plane/explain/pacing.js';
import type { Forecast, ForecastStep } from '../control-plane/forecast/forecast.js';

function margin({ alive, voters, canLose }: Tolerance): string {
  return `${canLose} (${alive} of ${voters} alive)`;
}

function sentence({ action, machine, reason, notBefore, etcdMeanwhile }: ForecastStep): string {
  return [
    notBefore && `Not before ${notBefore}:`,
    action === 'createMachine' ? reason.replace(' Machine', () => ` Machine (${machine})`) : reason,
    etcdMeanwhile &&
      `${action === 'updateMachine' ? 'While its member is down,' : 'Its server stops first, so for a moment'} etcd can lose ${margin(etcdMeanwhile)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** The steps as a table, and how they end. */
export function forecastLines({
  etcd,
  pacing,
  hold,
  mayUpdateInPlace = [],
  steps,
  housekeeping,
  end,
}: Forecast): string[] {
  const unasked = mayUpdateInPlace.filter(
    (name) => !steps.some(({ action, machine }) => action === 'updateMachine' && machine === name),
  );
  const stacked = etcd !== undefined || steps.some((step) => step.etcd);
  const row = (number: string, tolerance: string, text: string): string[] =>
    stacked ? [number, tolerance, text] : [number, text];
  const rows = [
    row('STEP', 'ETCD CAN LOSE', 'ACTION'),
    ...(etcd ? [row('now', margin(etcd), '')] : []),
    ...steps.map((step, index) => row(`${index + 1}`, step.etcd ? margin(step.etcd) : '-', sentence(step))),
  ];
  return [
    ...(steps.length > 0 ? table(rows) : ['No Machine would change.']),
    '',
    ...(unasked.length > 0
      ? [`An extension may update ${listed(unasked)} in place instead. Only quorate run asks it.`]
      : []),
    ...(pacing?.phase && steps.length > 0 ? [`Paced by ${pacingSentence(pacing)} The steps wait for it.`] : []),
    ...(hold === undefined || end.reason === PacedWait.held ? [] : [holdSentence(hold)]),
    ...housekeeping.map(({ summary }) => `Housekeeping: ${summary}`),
    endSentence(end),
  ];
}

export function endSentence(end: Forecast['end']): string {
  const endings = {
    settled: 'Ends settled',
    waiting: `Stops at Waiting (${end.reason})`,
    blocked: `Stops at Blocked (${end.reason})`,
    unfinished: 'Goes on',
  };
  return `${endings[end.state]}: ${end.message}`;
}
