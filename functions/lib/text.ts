import { distance } from "fastest-levenshtein";

export function formatNumber(value: number): string {
  return value.toLocaleString("en-US");
}

/** "1 model", "1,040 models". */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${formatNumber(amount)} ${amount === 1 ? noun : plural}`;
}

/** "a, b, c and 4 more". `total` is for a list that has already been cut. */
export function listSome(names: readonly string[], most = 8, total = names.length): string {
  const shown = names.slice(0, most);
  return `${shown.join(", ")}${total > shown.length ? ` and ${formatNumber(total - shown.length)} more` : ""}`;
}

export function shorten(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1).toWellFormed()}…` : text;
}

/** The two largest units: "45s", "3m 20s", "4h 5m", "2d 3h". */
export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith("0"));
  if (first < 0) return "0s";
  return parts
    .slice(first, first + 2)
    .filter((part) => !part.startsWith("0"))
    .join(" ");
}

/** ` Did you mean x?` for the nearest candidate, or nothing when there is none within `maxEdits`. */
export function suggestion(word: string, candidates: Iterable<string>, maxEdits = Infinity): string {
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of candidates) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits <= maxEdits && (!best || edits < best.edits)) best = { candidate, edits };
  }
  return best ? ` Did you mean ${best.candidate}?` : "";
}

/** A command that can be pasted into a shell. */
export function shellLine(words: readonly string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}
