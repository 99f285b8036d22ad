import { execa } from "execa";
import type { Env } from "../../functions/lib/env.ts";

/** The commit that is checked out, or null with no git or no repository. */
export async function checkedOutCommit(
  cwd: string,
  env: Env,
): Promise<{ commit: string | null; isDirty: boolean }> {
  const git = async (...args: string[]): Promise<string> =>
    (await execa("git", args, { cwd, env, extendEnv: false })).stdout.trim();
  try {
    return {
      commit: await git("rev-parse", "HEAD"),
      isDirty: (await git("status", "--porcelain", ".")) !== "",
    };
  } catch {
    return { commit: null, isDirty: false };
  }
}
