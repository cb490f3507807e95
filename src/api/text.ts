// Names and messages come from users and from their clusters. These keep them text wherever they are shown.

/** One line with no control character, so nothing that a terminal would obey or that would reorder what it shows. */
export function plain(text: string): string {
  return text.replace(/[\t\n\r]+/g, ' ').replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '\ufffd');
}

/** One line that Markdown shows as it is. The dot and the colon would let it turn into a link, and two hyphens into a dash. */
export function markdown(text: string): string {
  return plain(text).replace(/[\\`*_[\]<>|~&#!]|-(?=-)|(?<=-)-|:(?=\/)|(?<=www)\./gi, '\\$&');
}

/** A name for a command that a person may paste. Quotes would not do: `--all` stays a flag inside them. */
export function argument(name: string | undefined): string {
  return name && /^[a-z0-9][a-z0-9.-]*$/.test(name) ? name : 'NAME';
}

/** Columns as kubectl lines them up. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths = cells.reduce<number[]>(
    (most, row) => row.map(({ length }, at) => Math.max(length, most[at] ?? 0)),
    [],
  );
  return cells.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}

export function listed(names: string[]): string {
  const shown = names.length > 5 ? [...names.slice(0, 4), `${names.length - 4} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(', ')} and ${shown.at(-1)}` : shown.join('');
}
