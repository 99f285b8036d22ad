/** `*` is any text and `?` one character. Case is ignored unless `exactCase` is set. */
export function matchesPattern(pattern: string, name: string, exactCase = false): boolean {
  const [glob, text] = exactCase ? [pattern, name] : [pattern.toLowerCase(), name.toLowerCase()];
  const source = glob
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${source}$`, "su").test(text);
}
