const COMMON_MISTAKES: [sign: RegExp, cause: string][] = [
  [/^```/m, "Markdown's ``` is in the file. Remove those lines"],
  [/^(<{7}|={7}|>{7})/m, 'a merge conflict is in the file. Resolve it'],
  [/(^ *|[:-])\u00A0/m, 'a no-break space, as web pages have, stands for a space. Retype it'],
  [/^\s*\/\//m, 'JSON has no // comments. Remove it'],
];

/** What pasting or merging has left in the last lines that a parser read, which its own reason would not name. */
export function mistakeIn(lines: string): string | undefined {
  return COMMON_MISTAKES.find(([sign]) => sign.test(lines))?.[1];
}
