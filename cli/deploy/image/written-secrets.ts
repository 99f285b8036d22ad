// Secrets that are written out in the files which the image needs.
import { join } from "node:path";
import { isMapping } from "../../../functions/dbt/profile.ts";
import { passwordIn } from "../../../functions/lib/secret-forms.ts";
import { readYamlMapping } from "../dbt-project.ts";

const SECRET_FIELD =
  /(?:^|[._])(?:password|pass|pwd|passphrase|token|secret|private_key|secret_access_key|keyfile_json)$/i;
/** A call of env_var() whose default is text that is not empty. */
const WITH_DEFAULT =
  /\benv_var\s*\(\s*(["'])(\w+)\1\s*,\s*(?:default\s*=\s*)?(?:'(?:[^'\\]|\\.)+'|"(?:[^"\\]|\\.)+"|\d+)\s*\)/g;
const JINJA = /\{\{.*?\}\}|\{%.*?%\}/gs;
/** GitHub and GitLab take a token in place of the user's name. */
const TOKEN_AS_USER = /^https?:\/\/(?:gh[a-z]_|github_pat_|glpat-)[\w.-]+[:@]/;
const PACKAGE_FILES = ["packages.yml", "dependencies.yml", "package-lock.yml"];

function isAddressWithSecret(value: unknown): boolean {
  const written = String(value).replace(JINJA, "");
  return passwordIn(written) !== undefined || TOKEN_AS_USER.test(written);
}

/** A secret field's default is never used where its variable is set, so the image can do without it. */
export function withoutSecretDefaults(value: unknown, setVariables: string[], field = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutSecretDefaults(item, setVariables, field));
  if (isMapping(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, withoutSecretDefaults(item, setVariables, key)]),
    );
  if (typeof value !== "string" || !SECRET_FIELD.test(field)) return value;
  return value.replace(WITH_DEFAULT, (call, quote, name) =>
    setVariables.includes(name) ? `env_var(${quote}${name}${quote})` : call,
  );
}

/** The fields of a dbt target that hold a secret. */
export function literalSecrets(value: unknown, path = ""): string[] {
  if (isMapping(value) || Array.isArray(value))
    return Object.entries(value).flatMap(([key, item]) =>
      literalSecrets(item, path ? `${path}.${key}` : key),
    );
  if (!value) return [];
  const text = String(value);
  const isWrittenOut = !text.includes("env_var(") || text.search(WITH_DEFAULT) >= 0;
  return (SECRET_FIELD.test(path) && isWrittenOut) || isAddressWithSecret(text) ? [path] : [];
}

/** The lists of packages in which an address holds a password or a token. */
export function packageFilesWithSecret(folders: string[]): string[] {
  return folders
    .flatMap((folder) => PACKAGE_FILES.map((name) => join(folder, name)))
    .filter((file) => {
      const { packages } = readYamlMapping(file);
      const entries = Array.isArray(packages) ? packages.filter(isMapping) : [];
      return entries.some(({ git, tarball }) => isAddressWithSecret(git ?? tarball));
    });
}
