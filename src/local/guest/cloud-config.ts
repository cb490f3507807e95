import { gunzipSync } from 'node:zlib';
import { quote } from 'shell-quote';
import { parse } from 'yaml';

/** The part of cloud-config that a local machine runs. Commands are shell scripts. */
export interface CloudConfig {
  bootcmd: string;
  files: { path: string; content: Buffer; mode: number; append: boolean }[];
  runcmd: string;
}

const JINJA_HEADER = /^## *template: *jinja *\n/;
const HOST_NAME_VARIABLE = /^(ds\.meta_data\.|v1\.)?(local_)?hostname$|^ds\.meta_data\[(['"])local[-_]hostname\3\]$/;
const KEYS = ['bootcmd', 'write_files', 'runcmd'];

/** Refuses what it would otherwise have to ignore. No error quotes a value, since the data holds private keys. */
export function readCloudConfig(userData: string, hostName: string): CloudConfig {
  const text = JINJA_HEADER.test(userData) ? render(userData.replace(JINJA_HEADER, ''), hostName) : userData;
  if (!text.startsWith('#cloud-config')) throw new Error('it does not start with #cloud-config');
  const config = parseQuietly(text);
  const unsupported = Object.keys(config).filter((key) => !KEYS.includes(key) && config[key] !== null);
  if (unsupported.length) throw new Error(`it has ${unsupported.join(', ')}, and only ${KEYS.join(', ')} can be run`);
  return {
    bootcmd: scriptOf(config, 'bootcmd'),
    files: listOf(config, 'write_files').map(fileOf),
    runcmd: scriptOf(config, 'runcmd'),
  };
}

function render(template: string, hostName: string): string {
  return template.replace(/\{\{(.*?)\}\}|\{%/g, (_, expression: string | undefined, offset: number) => {
    if (HOST_NAME_VARIABLE.test(expression?.trim() ?? '')) return hostName;
    const line = template.slice(0, offset).split('\n').length + 1;
    throw new Error(`line ${line} uses Jinja for something other than {{ ds.meta_data.local_hostname }}`);
  });
}

function parseQuietly(text: string): Record<string, unknown> {
  try {
    // cloud-init reads YAML 1.1, where 0640 is octal.
    return { ...parse(text, { version: '1.1', logLevel: 'error' }) };
  } catch {
    throw new Error('it is not valid YAML');
  }
}

function listOf(config: Record<string, unknown>, key: string): unknown[] {
  const list = config[key] ?? [];
  if (!Array.isArray(list)) throw new Error(`${key} is not a list`);
  return list;
}

function scriptOf(config: Record<string, unknown>, key: string): string {
  const lines = listOf(config, key).map((command, index) => {
    if (typeof command === 'string') return command;
    if (Array.isArray(command)) return quote(command.map(String));
    throw new Error(`${key}[${index}] is neither text nor a list`);
  });
  return lines.join('\n');
}

function fileOf(entry: unknown, index: number): CloudConfig['files'][number] {
  const { path, content, encoding, permissions, append }: Record<string, unknown> = { ...(entry as object) };
  const invalid = (field: string): Error => new Error(`write_files[${index}].${field} is not valid`);
  if (typeof path !== 'string' || !path) throw invalid('path');
  const mode = typeof permissions === 'string' ? Number(`0o${permissions}`) : (permissions ?? 0o644);
  if (typeof mode !== 'number' || !Number.isInteger(mode)) throw invalid('permissions');
  const steps = String(encoding ?? 'text/plain').toLowerCase();
  if (!/^(text\/plain|gz(ip)?|(gz(ip)?\+)?(b64|base64))$/.test(steps)) throw invalid('encoding');
  try {
    const raw = Buffer.from((content ?? '') as string);
    const decoded = steps.endsWith('64') ? Buffer.from(raw.toString(), 'base64') : raw;
    return { path, mode, append: append === true, content: steps.startsWith('gz') ? gunzipSync(decoded) : decoded };
  } catch {
    throw invalid('content');
  }
}
