export type Env = Readonly<Record<string, string | undefined>>;

/** The variables that this text names as ${NAME}. */
export const variablesIn = (text: string): string[] =>
  [...text.matchAll(/\$\{(\w+)\}/g)].map(([, name = ""]) => name);
