// Accept Hightouch: proposes the live SQL as the model's file.
import { posix } from "node:path";
import type { Github, PullRequest } from "../../integrations/github.ts";
import { PermanentError } from "../../lib/errors.ts";
import { listSome } from "../../lib/text.ts";
import { fingerprint } from "./compare.ts";
import { shortHash } from "./drift.ts";
import { type ModelFile, modelFile, type Rewrite } from "./model-file.ts";
import type { Source } from "./sources.ts";

export interface Proposal extends Pick<Rewrite, "liveSql" | "tables" | "dialect"> {
  source: Source;
  /** The dbt project's folder in the repository. */
  projectDir: string;
  by: string;
  isDryRun: boolean;
}

export type Proposed = { path: string; text: string } & (
  | { outcome: "opened" | "open-already"; pull: PullRequest }
  | { outcome: "merged-already" | "would-open" }
);

/** In a code span, a name can't mention anybody or form a link. */
const code = (text: string): string => `\`${text.replace(/[`\s]+/g, " ")}\``;

function describe({ source, by }: Proposal, file: ModelFile): string {
  const tables = listSome(file.unknownTables.map(code), 30);
  return [
    `${code(by)} accepted the SQL that the Hightouch model ${code(source.slug)} runs now. This puts it in ${code(source.name)}, and keeps the file's config.`,
    file.dropsLogic &&
      "**Check the Jinja.** Hightouch holds only compiled SQL, so the file's macros, variables and conditions are replaced by what they gave.",
    tables &&
      `These tables stay as they were written, since no ref() or source() can name them here: ${tables}.`,
    "The drift ends once this is merged and deployed.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

export async function proposeLiveSql(github: Github, proposal: Proposal): Promise<Proposed> {
  const { source, liveSql, dialect } = proposal;
  if (source.file === null)
    throw new PermanentError(`${source.name} belongs to an installed package. Change it in that package.`);
  const path = posix.join(proposal.projectDir, source.file.replaceAll("\\", "/"));
  const head = await github.head();
  const current = /^(\.\.)?\//.test(path) ? undefined : await github.file(path, head);
  if (!current) {
    throw new PermanentError(
      `The repository has no file ${path}. Set github.project_dir to the folder that holds dbt_project.yml.`,
    );
  }
  const file = modelFile({ ...proposal, path, file: current.text });
  const result = { path, text: file.text };
  if (file.text === current.text) return { ...result, outcome: "merged-already" };

  // The same request always names the same branch, and a branch that was merged long ago is never used again.
  const branch = `sunup/hightouch-${source.name.replace(/\W+/g, "-")}-${shortHash(fingerprint(liveSql, dialect), current.sha)}`;
  const open = await github.openPullFrom(branch);
  if (open) return { ...result, outcome: "open-already", pull: open };
  if (proposal.isDryRun) return { ...result, outcome: "would-open" };

  const title = `Take Hightouch's SQL for ${source.name}`;
  await github.createBranch(branch, head);
  // This commits nothing if an earlier try, or a reviewer, has changed the file on the branch.
  await github.commit(branch, path, { sha: current.sha, text: file.text }, title);
  return {
    ...result,
    outcome: "opened",
    pull: await github.createPull(branch, title, describe(proposal, file)),
  };
}
