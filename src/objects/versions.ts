import coerce from 'semver/functions/coerce.js';
import compareLoose from 'semver/functions/compare-loose.js';
import valid from 'semver/functions/valid.js';

export function withPrefix(version: string): string {
  return version.startsWith('v') ? version : `v${version}`;
}

export function isVersion(version: string): boolean {
  return valid(version) !== null && version === version.trim();
}

/** Major and minor as one number, so that neighbouring minor versions differ by one. */
export function minorOf(version: string): number {
  const [, major, minor] = version.match(/^v?(\d+)\.(\d+)/) ?? [];
  return Number(major) * 1000 + Number(minor);
}

export function isAtLeast(version: string, minor: string): boolean {
  return minorOf(version) >= minorOf(minor);
}

/** Ascending. Builds of one version, which semver does not order, go by their text. */
export function byVersion(a: string, b: string): number {
  if (a === b) return 0;
  const parse = (version: string): string => valid(version) ?? coerce(version)?.version ?? '0.0.0';
  return compareLoose(parse(a), parse(b)) || a.localeCompare(b, 'en', { numeric: true });
}

/** How many run each version, the oldest first. */
export function versionCounts(running: string[]): { version: string; replicas: number }[] {
  const versions = [...new Set(running)].sort(byVersion);
  return versions.map((version) => ({ version, replicas: running.filter((other) => other === version).length }));
}
