import * as z from "zod";
import { httpUrl, parsedText, text } from "../values.ts";

/** Also as the address that people copy from a browser or a git remote. */
const repository = parsedText(
  (given) => /^(?:https?:\/\/[^/@]+\/|git@[^:]+:)?([\w-]+\/(?!\.+$)[\w.-]+?)(?:\.git)?\/?$/.exec(given)?.[1],
  (given) => `"${given}" is not a repository. Write owner/name.`,
);

export const githubSchema = z.strictObject({
  repository: repository.describe("The dbt project's repository, as owner/name. The token is $GITHUB_TOKEN."),
  branch: text.prefault("main").describe("The branch that is deployed, and that pull requests go to."),
  project_dir: text
    .refine(
      (path) => !/^\/|(^|\/)\.\.(\/|$)/.test(path),
      "must be a folder inside the repository, such as dbt.",
    )
    .optional()
    .describe("The folder that holds dbt_project.yml, from the repository's root. Default: dbt.project_dir."),
  url: httpUrl.prefault("https://api.github.com").describe("GitHub's API, for GitHub Enterprise Server."),
});

export type GithubConfig = z.output<typeof githubSchema>;
