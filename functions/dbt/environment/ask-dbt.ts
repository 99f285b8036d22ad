// Has dbt itself find and render its profile. dbt starts as it does for a run, wrapper and .env included,
// and is stopped as soon as it has the target: before it parses or connects.
import { createHash } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import * as z from "zod";
import type { Workspace } from "../../ports/dbt.ts";
import { commandLine } from "../process/command-line.ts";
import { findDotenv, profilesText, textOrEmpty, wrapperScript } from "./files.ts";

const TIMEOUT_MS = 120_000;
const MAX_REMEMBERED = 16;
const MARK = "sunup-profile:";

/** Python imports it at its start. The answer goes through a pipe, since it holds secrets. */
const SITECUSTOMIZE = `import gc, json, os, re, sys
from importlib.machinery import PathFinder
gc.set_threshold(50000)

def report(original, raw_profile, profile_name, target_override, renderer):
    from dbt.flags import get_flags
    render, unrendered = renderer.render_value, {}
    def render_or_note(value, keypath=None):
        try:
            return render(value, keypath)
        except Exception as error:
            if not keypath:
                raise
            missing = re.search(r"Env var required but not provided: '(\\w+)'", str(error))
            unrendered[".".join(map(str, keypath))] = (
                "needs the environment variable %s, which is not set" % missing.group(1)
                if missing else "has Jinja that dbt cannot render")
    renderer.render_value = render_or_note
    target, connection = original(raw_profile, profile_name, target_override, renderer)
    answer = dict(name=profile_name, target=str(target), connection=connection, unrendered=unrendered,
                  profilesDir=os.path.abspath(get_flags().PROFILES_DIR))
    with open(1, "w", closefd=False) as out:
        out.write("\\n${MARK}" + json.dumps(answer, default=str) + "\\n")
    os._exit(0)

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name == "dbt.config.profile" else None
        if spec:
            load = spec.loader.exec_module
            def load_and_watch(module):
                load(module)
                original = module.Profile.render_profile
                module.Profile.render_profile = staticmethod(lambda *a, **k: report(original, *a, **k))
            spec.loader.exec_module = load_and_watch
        return spec

sys.meta_path.insert(0, Finder)
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
del sys.modules["sitecustomize"]
import sitecustomize
`;

const answerSchema = z.object({
  name: z.string(),
  target: z.string(),
  profilesDir: z.string(),
  connection: z.record(z.string(), z.unknown()),
  unrendered: z.record(z.string(), z.string()),
});

export type RenderedTarget = z.output<typeof answerSchema>;

/** In memory only, since an answer holds secrets. */
const remembered = new Map<string, { profiles: string; answer: RenderedTarget }>();

async function ask(workspace: Workspace): Promise<RenderedTarget | undefined> {
  const folder = await mkdtemp(join(tmpdir(), "sunup-profile-"));
  try {
    await writeFile(join(folder, "sitecustomize.py"), SITECUSTOMIZE);
    const { execa } = await import("execa");
    const { executable, projectDir, env } = workspace;
    const { stdout = "" } = await execa(executable, commandLine({ kind: "parse" }, workspace, folder), {
      cwd: projectDir,
      env: { ...env, PYTHONPATH: [folder, env.PYTHONPATH].filter(Boolean).join(delimiter) },
      extendEnv: false,
      stdin: "ignore",
      timeout: TIMEOUT_MS,
      reject: false,
    });
    const line = stdout.split("\n").find((each) => each.startsWith(MARK));
    return line ? answerSchema.parse(JSON.parse(line.slice(MARK.length))) : undefined;
  } catch {
    // The error could quote the answer.
    return undefined;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** The run's time and the vars change from poll to poll, so they count only where a file may read them. */
function digestOf({ env, vars, ...workspace }: Workspace, profiles: string): string {
  const { projectDir, executable } = workspace;
  const { SUNUP_RUN_DATE, SUNUP_SCHEDULED_AT, ...steady } = env;
  const texts = [profiles, textOrEmpty(findDotenv(projectDir) ?? ""), wrapperScript(executable, env)];
  const profileLine = /^profile:.*(\n[ \t].*)*/m.exec(textOrEmpty(join(projectDir, "dbt_project.yml")))?.[0];
  const all = [...texts, profileLine].join("\0");
  const changing = [
    all.includes("SUNUP_RUN") && SUNUP_RUN_DATE,
    all.includes("SUNUP_SCHEDULED") && SUNUP_SCHEDULED_AT,
    /\bvar\b/.test(all) && vars,
    /datetime|run_started_at/.test(all) && Date.now(),
  ];
  return createHash("sha256")
    .update(JSON.stringify([workspace, steady, all, changing]))
    .digest("hex");
}

/** Undefined when dbt gives no answer. One process asks once, until something that dbt reads has changed. */
export async function askDbtForTarget(workspace: Workspace): Promise<RenderedTarget | undefined> {
  const key = digestOf(workspace, profilesText(workspace));
  // dbt may have found another file than sunup would.
  const digestOfFound = ({ profilesDir }: RenderedTarget): string =>
    digestOf(workspace, textOrEmpty(join(profilesDir, "profiles.yml")));
  const known = remembered.get(key);
  if (known && known.profiles === digestOfFound(known.answer)) return known.answer;
  const answer = await ask(workspace);
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  if (answer) remembered.set(key, { profiles: digestOfFound(answer), answer });
  return answer;
}
