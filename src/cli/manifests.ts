// Reads the manifests that `check` and `plan -f` are given.
import { resolve } from 'node:path';
import { type Finding, type Manifest, objectsIn } from '../control-plane/check/objects.js';
import { substitute } from '../control-plane/check/variables.js';
import { error } from '../control-plane/model/fields.js';
import { Malformed } from '../documents/document.js';
import { Budget, LimitError, MAX_BYTES } from '../documents/limits.js';
import { parseDocuments } from '../documents/parse.js';
import { nameOf, readText } from './documents.js';
import { filesAt } from './manifest-files.js';

export const NO_VARIABLES = 'pass --no-variables if the file is not a template';

export interface ReadOptions {
  variables: boolean;
  recursive?: boolean;
}

export interface Read {
  manifests: Manifest[];
  findings: Finding[];
  unset: string[];
  /** The files whose text variables have changed. */
  filled: string[];
}

export async function readManifests(paths: string[], { variables, recursive = false }: ReadOptions): Promise<Read> {
  const reads: Partial<Read>[] = [];
  const refuse = (path: string, cause: unknown): void => {
    const place = cause instanceof Malformed ? cause.place : {};
    reads.push({ findings: [{ file: nameOf(path), ...error(undefined, (cause as Error).message), ...place }] });
  };
  const files = new Map<string, string>();
  for (const path of paths) {
    const found = await filesAt(path, recursive).catch((cause) => refuse(path, cause));
    for (const file of found ?? []) {
      // A file that is given twice counts where it comes last, as it would when applied.
      files.delete(resolve(file));
      files.set(resolve(file), file);
    }
  }
  const budget = new Budget();
  for (const file of files.values()) {
    try {
      reads.push(await read(file, variables, budget));
    } catch (cause) {
      refuse(file, cause);
      if (cause instanceof LimitError) break;
    }
  }
  return {
    manifests: reads.flatMap(({ manifests = [] }) => manifests),
    findings: reads.flatMap(({ findings = [] }) => findings),
    unset: [...new Set(reads.flatMap(({ unset = [] }) => unset))].sort(),
    filled: reads.flatMap(({ filled = [] }) => filled),
  };
}

async function read(path: string, variables: boolean, budget: Budget): Promise<Partial<Read>> {
  const file = nameOf(path);
  const written = await readText(path);
  budget.hold(written);
  // Variables come first, since a template need not be YAML until they are filled in.
  const { text, unset } = variables ? substitute(written, process.env, MAX_BYTES) : { text: written, unset: [] };
  if (unset.length > 0) {
    const message = `these variables are not set: ${unset.join(', ')}. Export them, or ${NO_VARIABLES}`;
    return { findings: [{ file, ...error(undefined, message) }], unset };
  }
  const filled = text === written ? [] : [file];
  const documents = parseDocuments(text, budget);
  const values = documents.map(({ value }) => value);
  const repeatedKeys = documents.map(({ repeated }) => repeated);
  return { ...objectsIn(file, values, repeatedKeys, budget), filled };
}
