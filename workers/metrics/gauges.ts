import { Gauge, type Registry } from 'prom-client';

type Labels = Record<string, string | undefined>;

/** One without a value is left out. */
export type Sample = [value: number | undefined, labels?: Labels];

/** A gauge that is read from each of some objects. */
export interface Definition<T> {
  name: string;
  help: string;
  /** Beyond those that identify the object. */
  labels?: string[];
  read(subject: T): Sample[];
}

export function secondsOf(time: string | undefined): number | undefined {
  return time ? Date.parse(time) / 1000 : undefined;
}

/** Registers the gauges. The result replaces all their samples with those of the given objects. */
export function gaugesOf<T>(
  registry: Registry,
  identity: Record<string, (subject: T) => string | undefined>,
  definitions: Definition<T>[],
): (subjects: T[]) => void {
  const gauges = definitions.map(({ name, help, labels = [], read }) => ({
    read,
    gauge: new Gauge({ name, help, labelNames: [...Object.keys(identity), ...labels], registers: [registry] }),
  }));
  return (subjects) => {
    for (const { gauge } of gauges) gauge.reset();
    for (const subject of subjects) {
      const own = Object.fromEntries(Object.entries(identity).map(([label, read]) => [label, read(subject)]));
      for (const { gauge, read } of gauges)
        for (const [value, labels] of read(subject)) if (value !== undefined) gauge.set({ ...own, ...labels }, value);
    }
  };
}
