// One `dbt show`. It runs in an empty project on the user's profile, so that dbt parses none of the user's models.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Profile } from "../../dbt/profile.ts";
import { parseLine } from "../../dbt/stream.ts";
import { formatDuration } from "../../lib/text.ts";
import type { Workspace } from "../../ports/dbt.ts";
import { type Row, WarehouseError } from "../../ports/warehouse.ts";
import { showError } from "./errors.ts";

/** Added to a query's time limit, for dbt to start and log in. */
const START_MS = 60_000;

export async function dbtShow(
  { executable, projectDir, env, vars }: Workspace,
  profile: Profile,
  args: string[],
  timeLimitMs: number,
): Promise<Row[]> {
  const { execa } = await import("execa");
  const folder = await mkdtemp(join(tmpdir(), "sunup-show-"));
  try {
    await writeFile(
      join(folder, "dbt_project.yml"),
      JSON.stringify({ name: "sunup", profile: profile.name }),
    );
    const ended = await execa(
      executable,
      [
        ...["show", ...args, "--output", "json", "--project-dir", folder, "--vars", JSON.stringify(vars)],
        ...["--profiles-dir", profile.profilesDir, "--profile", profile.name, "--target", profile.target],
        ...["--target-path", join(folder, "target"), "--log-path", folder, "--log-level-file", "none"],
        ...["--log-format", "json", "--log-level", "info", "--no-quiet", "--no-defer", "--no-populate-cache"],
        "--no-send-anonymous-usage-stats",
      ],
      {
        // A relative path in the profile follows the working directory.
        cwd: projectDir,
        env,
        extendEnv: false,
        stdin: "ignore",
        reject: false,
        timeout: timeLimitMs + START_MS,
        // dbt cancels its query on SIGINT only.
        killSignal: "SIGINT",
      },
    );
    if (ended.timedOut || ended.signal) {
      const why = ended.timedOut ? `stopped after ${formatDuration(timeLimitMs + START_MS)}` : "killed";
      throw new WarehouseError("other", `${profile.type}: dbt show was ${why}.`);
    }
    const events = (ended.stdout ?? "").split("\n").flatMap((line) => parseLine(line) ?? []);
    const shown = events.find(({ name }) => name === "ShowNode")?.data as { preview?: string } | undefined;
    if (ended.exitCode === 0 && shown?.preview) return (JSON.parse(shown.preview) as Row[]).map(inLowerCase);
    const error = events.find(({ level }) => level === "error");
    const text = error?.data.exc || error?.message || ended.stderr || ended.originalMessage;
    throw showError(profile.type, text || `dbt show exited with ${ended.exitCode}, and gave no answer.`);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Some warehouses give a column's name in upper case. */
function inLowerCase(row: Row): Row {
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [name.toLowerCase(), value]));
}
