import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  isGrpcServiceError,
  QueryNotRegisteredError,
  ServiceError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { WAKE } from '../api/temporal/messages.js';
import { holdReasonFault, Update } from '../api/temporal/pacing-messages.js';
import { STANDING, type Standing } from '../api/temporal/standing.js';
import { type Address, addressOf, assertNames, type Target, WORKFLOW_TYPE } from './address.js';
import { ControlPlaneError } from './control-plane-error.js';
import { runsOf } from './runs.js';

const NONDETERMINISM = 'TMPRL1100';
const POLL_MS = 1_000;
const CALL_MS = 5_000;
/** A query goes first to the worker that last ran the workflow, and to another only when that one has not answered. */
const QUERY_MS = 20_000;
/** Longer than the retries of the step behind it. */
const UPDATE_MS = 45_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
/** gRPC's InvalidArgument, PermissionDenied, Unimplemented and Unauthenticated, which waiting does not fix. */
const REFUSALS = [3, 7, 12, 16];

export interface SettleOptions {
  /** Without it or a signal, the wait has no end. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Waits for a person to unblock it, instead of failing. */
  whileBlocked?: boolean;
  /** Hears of each standing that differs from the last. */
  onProgress?(standing: Standing): void;
}

/** One control plane's workflow. It can pace the work that Kubernetes asks for, and cannot ask for other work. */
export class ControlPlaneClient {
  private readonly title: string;

  constructor(
    private readonly temporal: Client,
    private readonly target: Target,
  ) {
    const { namespace, name, uid } = target;
    assertNames(namespace, name, ...(uid === undefined ? [] : [uid]));
    this.title = `control plane ${namespace}/${name}`;
  }

  /** Its UID, task queue and workflow ID. What the target leaves out is taken from the workflow that runs. */
  address(): Promise<Address> {
    return this.call(() => this.locate(this.target));
  }

  /** Makes the workflow reconcile. With a UID and a task queue, starts it if it does not run. */
  async wake(): Promise<void> {
    const { workflowId, taskQueue, ...ref } = await this.address();
    const start = { workflowId, taskQueue, signal: WAKE, workflowTaskTimeout: '5s' } as const;
    await this.call(() => this.temporal.workflow.signalWithStart(WORKFLOW_TYPE, { ...start, args: [ref] }));
  }

  /** Once it resolves, no rollout begins another Machine. It needs a worker. */
  async hold(reason: string): Promise<void> {
    const fault = holdReasonFault(reason);
    if (fault) throw new TypeError(fault);
    await this.update(Update.hold, reason);
  }

  /** Removes a hold. The worker refuses unless it runs with `--trust-temporal`. */
  resume(): Promise<void> {
    return this.update(Update.resume);
  }

  /** As the workflow last observed it, or undefined until a new run's first observation. It needs a worker. */
  async standing(): Promise<Standing | undefined> {
    return this.ask(await this.address());
  }

  /**
   * Resolves once the spec of this `metadata.generation`, or a later one, is met and nothing is left to do.
   * It waits through a workflow that has not started, and through outages of the worker and of Temporal.
   */
  async settled(generation: number, options: SettleOptions = {}): Promise<Standing> {
    const { timeoutMs, whileBlocked, onProgress } = options;
    if (!Number.isInteger(generation) || generation < 1) throw new TypeError(`${generation} is not a generation`);
    if (timeoutMs !== undefined && !(timeoutMs >= 0)) throw new TypeError(`${timeoutMs} is not a timeout`);
    let { target } = this;
    let last: Standing | undefined;
    let lastStatus = 'Temporal or the worker has not answered';

    const expiry = new AbortController();
    const signal = AbortSignal.any([expiry.signal, ...(options.signal ? [options.signal] : [])]);
    const expire = (): void =>
      expiry.abort(new ControlPlaneError('Timeout', `${this.title} has not settled in time: ${lastStatus}`, last));
    const timer = timeoutMs !== undefined && timeoutMs <= MAX_TIMER_MS ? setTimeout(expire, timeoutMs) : undefined;

    const poll = async (): Promise<Standing | undefined> => {
      const address = await this.call(() => this.locate(target), signal);
      // An object that takes the name later has generations of its own.
      target = address;
      return this.ask(address, signal);
    };
    const tolerate = (error: unknown): undefined => {
      signal.throwIfAborted();
      // A workflow that had ended before the wait began may be that of an earlier object.
      const early = error instanceof ControlPlaneError && error.code === 'Gone' && target.uid === undefined;
      if (!early && !isTransient(error))
        throw error instanceof ControlPlaneError ? new ControlPlaneError(error.code, error.message, last) : error;
      lastStatus = error.cause instanceof Error ? `${error.message}: ${error.cause.message}` : error.message;
      return undefined;
    };

    try {
      for (;;) {
        const standing = await poll().catch(tolerate);
        if (standing) {
          if (!isDeepStrictEqual(standing, last)) onProgress?.(standing);
          last = standing;
          lastStatus = `generation ${standing.generation} is ${standing.state}. ${standing.message}`;
          const current = standing.generation >= generation;
          if (current && standing.state === 'Settled') return standing;
          if (current && standing.state === 'Blocked' && !whileBlocked)
            throw new ControlPlaneError('Blocked', `${this.title} is blocked: ${standing.message}`, standing);
        }
        await sleep(POLL_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
      }
    } finally {
      clearTimeout(timer);
    }
  }

  private async update(name: string, reason?: string): Promise<void> {
    const address = await this.address();
    await this.call(() => this.assertRunning(address));
    const handle = this.temporal.workflow.getHandle(address.workflowId);
    const send = (): Promise<void> =>
      reason === undefined ? handle.executeUpdate(name) : handle.executeUpdate(name, { args: [reason] });
    await this.call(send, undefined, UPDATE_MS).catch((error: unknown) => {
      if (!(error instanceof WorkflowUpdateFailedError)) throw error;
      throw new ControlPlaneError('Refused', `cannot ${name} ${this.title}: ${error.cause?.message}`);
    });
  }

  private async locate(target: Target): Promise<Address> {
    const { uid, taskQueue } = target;
    if (uid && taskQueue) return addressOf({ ...target, uid, taskQueue });
    const running = new Map<string, Address>();
    for await (const { address } of runsOf(this.temporal, target, 'running')) running.set(address.workflowId, address);
    const [found, other] = running.values();
    if (other)
      throw new ControlPlaneError(
        'Ambiguous',
        `${this.title} could be any of ${[...running.keys()].join(', ')}. Give its uid and taskQueue.`,
      );
    if (found) return found;
    const { value: latest } = await runsOf(this.temporal, target).next();
    if (!latest) throw this.absence();
    // The list may lack the run that has just begun.
    await this.assertRunning(latest.address);
    return latest.address;
  }

  private async ask(address: Address, signal?: AbortSignal): Promise<Standing | undefined> {
    // A workflow that has ended still answers queries, with what was once true.
    await this.call(() => this.assertRunning(address), signal);
    const handle = this.temporal.workflow.getHandle(address.workflowId);
    const standing = await this.call(() => handle.query<Standing | null>(STANDING), signal, QUERY_MS).catch(
      (error: unknown) => {
        // After an upgrade, until the watcher has replaced a run that no longer replays.
        throw error instanceof QueryNotRegisteredError && error.message.includes(NONDETERMINISM)
          ? this.absence()
          : error;
      },
    );
    return standing ?? undefined;
  }

  private async assertRunning({ workflowId }: Address): Promise<void> {
    const { status } = await this.temporal.workflow
      .getHandle(workflowId)
      .describe()
      .catch((error: unknown) => {
        throw error instanceof WorkflowNotFoundError ? this.absence() : error;
      });
    if (status.name === 'COMPLETED')
      throw new ControlPlaneError('Gone', `${this.title} is gone: it was deleted, or is no longer Quorate's`);
    if (status.name !== 'RUNNING' && status.name !== 'CONTINUED_AS_NEW') throw this.absence();
  }

  private absence(): ControlPlaneError {
    const { namespace } = this.temporal.options;
    const message = `${this.title} has no running workflow in Temporal's namespace ${namespace}`;
    return new ControlPlaneError('NotRunning', message);
  }

  /**
   * An abort does not reach a request that Temporal's client is retrying. It is awaited all the same, since a retry on
   * a connection that has been closed meanwhile throws where nobody can catch it.
   */
  private async call<T>(request: () => Promise<T>, signal?: AbortSignal, deadlineMs = CALL_MS): Promise<T> {
    signal?.throwIfAborted();
    // The client leaves a listener on its signal for each request.
    const own = new AbortController();
    const abort = (): void => own.abort();
    signal?.addEventListener('abort', abort);
    try {
      const { temporal } = this;
      return await temporal.withAbortSignal(own.signal, () => temporal.withDeadline(Date.now() + deadlineMs, request));
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }
}

function isTransient(error: unknown): error is Error {
  if (error instanceof ControlPlaneError) return error.code === 'NotRunning';
  if (error instanceof WorkflowNotFoundError) return true;
  return error instanceof ServiceError && !(isGrpcServiceError(error.cause) && REFUSALS.includes(error.cause.code));
}
