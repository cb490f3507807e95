import { type Client, type Connection, isGrpcServiceError } from '@temporalio/client';
import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { Attribute } from '../../src/api/temporal/standing.js';

const KEYWORD = 2;
const INVALID_ARGUMENT = 3;
const NAMES = Object.values(Attribute);
const CALL_DEADLINE_MS = 10_000;
/** Also how long the removal of an attribute can hold up a workflow that sets it. */
const CHECK_AGAIN_MS = 10_000;
const REGISTER_AGAIN_MS = 60_000;

/** Knows which of Quorate's search attributes Temporal has, and registers the others where it may. */
export class SearchAttributes {
  /** As Temporal last said. */
  private usable: string[] = [];
  /** Those that a workflow was told to leave unset. */
  private lacked: string[] = [];
  private checking = false;
  private checkAt = 0;
  private registerAt = 0;
  private warned = false;

  constructor(private readonly log: Logger) {}

  /** What a workflow may set. With any other it could take no further step. */
  forWorkflow(): string[] {
    this.lacked = NAMES.filter((name) => !this.usable.includes(name) || this.lacked.includes(name));
    return this.usable;
  }

  /** Whether one is back that a workflow may have left unset. It never fails: only the queries on them would be lost. */
  async keepRegistered(client: Client, afterOutage: boolean): Promise<boolean> {
    if (afterOutage) this.checkAt = 0;
    if (this.checking || Date.now() < this.checkAt) return false;
    this.checking = true;
    this.checkAt = Date.now() + CHECK_AGAIN_MS;
    const found = await knownTo(client);
    this.usable = found ?? this.usable;
    if (found && (await this.register(client, found))) {
      this.usable = (await knownTo(client)) ?? found;
      // A registration takes a moment to reach every part of Temporal.
      if (this.usable.length < NAMES.length) this.checkAt = 0;
    }
    this.checking = false;
    const isBack = this.lacked.some((name) => this.usable.includes(name));
    this.lacked = this.lacked.filter((name) => !this.usable.includes(name));
    return isBack;
  }

  /** Whether Temporal has accepted any. */
  private async register(client: Client, known: string[]): Promise<boolean> {
    const names = NAMES.filter((name) => !known.includes(name));
    if (names.length === 0) this.warned = false;
    if (names.length === 0 || Date.now() < this.registerAt) return false;
    const { namespace } = client.options;
    const searchAttributes = Object.fromEntries(names.map((name) => [name, KEYWORD]));
    try {
      await inTime(client, () => operatorOf(client).addSearchAttributes({ namespace, searchAttributes }));
      return true;
    } catch (error) {
      if (!this.warned) this.log.warn({ names, cause: causeOf(error) }, 'register these search attributes as Keyword');
      this.warned = true;
      this.registerAt = Date.now() + REGISTER_AGAIN_MS;
      return false;
    }
  }
}

/** Undefined when Temporal does not say. */
async function knownTo(client: Client): Promise<string[] | undefined> {
  // Temporal Cloud lists none through the operator's API, and a query needs visibility.
  return (await queried(client).catch(() => undefined)) ?? listed(client).catch(() => undefined);
}

async function queried(client: Client): Promise<string[]> {
  const accepts = (names: string[]): Promise<boolean> =>
    inTime(client, () => client.workflow.count(names.map((name) => `${name} = "a"`).join(' AND '))).then(
      () => true,
      (error: Error) =>
        isGrpcServiceError(error.cause) && error.cause.code === INVALID_ARGUMENT ? false : Promise.reject(error),
    );
  if (await accepts(NAMES)) return NAMES;
  const answers = await Promise.all(NAMES.map((name) => accepts([name])));
  return NAMES.filter((_, index) => answers[index]);
}

async function listed(client: Client): Promise<string[]> {
  const { namespace } = client.options;
  const { customAttributes } = await inTime(client, () => operatorOf(client).listSearchAttributes({ namespace }));
  return NAMES.filter((name) => customAttributes[name] === KEYWORD);
}

function operatorOf(client: Client): Connection['operatorService'] {
  return (client.connection as Connection).operatorService;
}

function inTime<T>(client: Client, request: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + CALL_DEADLINE_MS, request);
}
