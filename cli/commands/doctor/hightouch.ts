import { posix } from "node:path";
import { connectGithub, connectHightouch } from "../../../functions/integrations/connect.ts";
import { count, listSome } from "../../../functions/lib/text.ts";
import type { Check } from "./check.ts";

export const hightouchCheck: Check = {
  name: "hightouch",
  fix: "Set $HIGHTOUCH_API_KEY to a key that a workspace admin made, and check hightouch.url.",
  async run({ project, platform }) {
    const settings = project.config.hightouch;
    if (!settings) return undefined;
    const hightouch = connectHightouch(platform.env, settings, { attempts: 2 });
    const models = await hightouch.models();
    const syncs = settings.syncs.length > 0 ? await hightouch.syncs() : [];
    const missing = settings.syncs.filter(
      (name) => !syncs.some(({ slug, id }) => slug === name || id === name),
    );
    if (missing.length === 0)
      return { status: "ok", detail: `the key reads ${count(models.length, "model")}` };
    const fix = `In hightouch.syncs, choose among: ${
      listSome(
        syncs.map(({ slug }) => slug),
        20,
      ) || "none"
    }.`;
    return { status: "failed", detail: `Hightouch has no sync ${listSome(missing)}`, fix };
  },
};

export const githubCheck: Check = {
  name: "github",
  fix: "Set $GITHUB_TOKEN to a token that may write the repository's contents and pull requests.",
  async run({ project: { config }, platform }) {
    if (!config.github) return undefined;
    const { repository, branch, project_dir = config.dbt.project_dir } = config.github;
    const github = connectGithub(platform.env, config.github, { attempts: 2 });
    const head = await github.head();
    const path = posix.join(project_dir, "dbt_project.yml");
    if (!/^(\.\.)?\//.test(path) && (await github.file(path, head)))
      return {
        status: "ok",
        detail: `the token reads ${repository}, whose ${branch} is at ${head.slice(0, 12)}`,
      };
    return {
      // Only a pull request needs the folder.
      status: config.hightouch ? "failed" : "warning",
      detail: `${repository} has no ${path} on ${branch}`,
      fix: "Set github.project_dir to the folder that holds dbt_project.yml, from the repository's root.",
    };
  },
};
