import type { Controller } from './controllers.js';

/** The sum of a controller's Prometheus samples whose line starts so. */
export async function total({ metricsUrl }: Controller, start: string): Promise<number> {
  const lines = (await (await fetch(metricsUrl)).text()).split('\n').filter((line) => line.startsWith(start));
  return lines.reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}

/** Upstream's reconciliations of control planes, or Quorate's attempts at activities. */
export function passes(controller: Controller): Promise<number> {
  return total(
    controller,
    controller.side === 'upstream'
      ? 'controller_runtime_reconcile_total{controller="kubeadmcontrolplane"'
      : 'quorate_step_duration_seconds_count',
  );
}
