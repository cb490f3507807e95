import { type ChildProcess, spawn } from 'node:child_process';
import { createHash, randomInt } from 'node:crypto';
import { closeSync, openSync } from 'node:fs';
import { get as getHttp } from 'node:http';
import { Agent, get as getHttps } from 'node:https';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Metadata } from '../../api/meta.js';
import { namesIn, readIfThere } from '../files.js';

const MANIFESTS = '/etc/kubernetes/manifests';
const RESTART_MS = { first: 1_000, most: 10_000 };
const PROBE_MS = { ready: 2_000, deadline: 5_000 };
/** A restarted kubelet waits a random part of a probe's period, and kubeadm's startup probes have one of 10 s. */
const FIRST_PROBE_MS = { least: 8_000, most: 11_000 };
const FAILURES_TO_UNREADY = 3;
const LOCAL_ETCD = '--etcd-servers=https://127.0.0.1:2379';

const tlsAgent = new Agent({ keepAlive: true, rejectUnauthorized: false });

interface Probe {
  httpGet?: { host?: string; port: number | string; path: string; scheme?: string };
}

export interface Container {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string }[];
  ports?: { name?: string; containerPort: number }[];
  readinessProbe?: Probe;
  livenessProbe?: Probe;
}

interface Manifest {
  metadata: Metadata;
  spec: { containers: [Container] };
}

/** A manifest's first container, run as a plain process: the program comes from the PATH and not from the image. */
export class StaticPod {
  readonly manifest: Manifest;
  readonly hash: string;
  readonly container: Container;
  ready = false;
  /** It has passed a probe since it or the kubelet last started. */
  started = false;
  starts = 0;
  startedAt = 0;
  private child: ChildProcess | undefined;
  private restartAt = 0;
  private probeAt = 0;
  private probing = false;
  private failures = 0;

  constructor(readonly text: string) {
    this.manifest = parse(text);
    this.hash = createHash('sha256').update(text).digest('hex').slice(0, 32);
    [this.container] = this.manifest.spec.containers;
  }

  get running(): boolean {
    return this.child !== undefined;
  }

  start(): void {
    if (this.child || Date.now() < this.restartAt) return;
    const { name, command = [], args = [], env = [] } = this.container;
    const [program = name, ...rest] = [...command, ...args];
    const log = openSync(join('/var/log/pods', `${this.manifest.metadata.name}.log`), 'a');
    this.child = spawn(program, rest, {
      env: { ...process.env, ...Object.fromEntries(env.map((variable) => [variable.name, variable.value])) },
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    this.starts++;
    this.startedAt = Date.now();
    this.child.on('error', (error) => console.error(`${name}: ${error.message}`));
    this.child.on('close', () => {
      this.child = undefined;
      this.ready = false;
      this.started = false;
      this.probeAt = 0;
      this.restartAt = Date.now() + Math.min(RESTART_MS.first * this.starts, RESTART_MS.most);
    });
  }

  stop(): void {
    this.child?.kill('SIGKILL');
  }

  /** What a kubelet restart does to it. The process goes on. */
  forgetProbes(): void {
    if (!this.ready) return;
    this.ready = false;
    this.started = false;
    this.probeAt = Date.now() + randomInt(FIRST_PROBE_MS.least, FIRST_PROBE_MS.most);
  }

  async probe(): Promise<void> {
    const { child } = this;
    if (!child || this.probing || Date.now() < this.probeAt) return;
    this.probing = true;
    const passed = await passes(this.container).catch(() => false);
    this.probing = false;
    // The process or the kubelet has restarted meanwhile.
    if (child !== this.child || Date.now() < this.probeAt) return;
    this.failures = passed ? 0 : this.failures + 1;
    this.started ||= passed;
    this.ready = passed || (this.ready && this.failures < FAILURES_TO_UNREADY);
    this.probeAt = this.ready ? Date.now() + PROBE_MS.ready : 0;
  }
}

/** Keeps the processes in step with the folder of manifests. */
export class StaticPods {
  private readonly byFile = new Map<string, StaticPod>();

  all(): StaticPod[] {
    return [...this.byFile.values()];
  }

  sync(): void {
    for (const file of new Set([...this.byFile.keys(), ...namesIn(MANIFESTS).filter((name) => name[0] !== '.')])) {
      const text = readIfThere(join(MANIFESTS, file));
      const pod = this.byFile.get(file);
      if (pod && pod.text === text) {
        if (!this.waitsForAnother(pod)) pod.start();
        void pod.probe();
      } else if (pod?.running) pod.stop();
      else if (text) this.read(file, text);
      else this.byFile.delete(file);
    }
  }

  /** A component that starts before what it needs backs off or exits, which makes a join several times as long. */
  private waitsForAnother({ container: { name, command } }: StaticPod): boolean {
    const isReady = (other: string): boolean => this.all().some((pod) => pod.container.name === other && pod.ready);
    if (name === 'kube-apiserver') return !!command?.includes(LOCAL_ETCD) && !isReady('etcd');
    return ['kube-controller-manager', 'kube-scheduler'].includes(name) && !isReady('kube-apiserver');
  }

  private read(file: string, text: string): void {
    try {
      const pod = new StaticPod(text);
      if (pod.manifest.metadata.name && pod.container.name) this.byFile.set(file, pod);
    } catch {
      // A manifest that is half written, or is none, must not hold up the others.
    }
  }
}

async function passes({ name, ports = [], readinessProbe, livenessProbe }: Container): Promise<boolean> {
  const target = (readinessProbe ?? livenessProbe)?.httpGet;
  if (!target) return true;
  const options = {
    host: target.host ?? '127.0.0.1',
    port: ports.find((port) => port.name === target.port)?.containerPort ?? target.port,
    // kubeadm's probes ask for paths that etcd 3.4 does not have.
    path: name === 'etcd' ? '/health' : target.path,
    signal: AbortSignal.timeout(PROBE_MS.deadline),
  };
  return new Promise((resolve, reject) =>
    (target.scheme === 'HTTPS' ? getHttps({ ...options, agent: tlsAgent }) : getHttp(options))
      .on('response', (response) => resolve(response.resume().statusCode === 200))
      .on('error', reject),
  );
}
