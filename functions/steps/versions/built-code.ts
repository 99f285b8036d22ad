// Records in an invocation which code its dbt really builds from.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CodeReader, dbtFingerprint, type Fingerprints } from "../../dbt/fingerprints/code.ts";
import {
  compiledFileOf,
  compiledFingerprint,
  compiledFingerprints,
} from "../../dbt/fingerprints/compiled.ts";
import type { Invocation } from "../../dbt/ledger.ts";
import { type Manifest, readManifest } from "../../dbt/manifest.ts";
import type { Plan } from "../../dbt/plan.ts";
import type { DbtEvent } from "../../dbt/stream.ts";
import type { StepContext } from "../../runner/step.ts";
import { type ProjectState, readProject } from "./plan-run.ts";

/** For a node whose var or seed was edited while dbt may have been reading it. It equals no fingerprint. */
const UNKNOWN = "unknown";

function whereAgreed(first: Fingerprints, second: Fingerprints): Fingerprints {
  return Object.fromEntries(
    Object.entries(first).map(([id, code]) => [id, second[id] === code ? code : UNKNOWN]),
  );
}

/** Undefined while dbt hasn't written it, or when a kill has cut it off. */
const manifestIn = (targetPath: string): Promise<Manifest | undefined> =>
  readManifest(join(targetPath, "manifest.json")).catch(() => undefined);

export class BuiltCode {
  readonly #context: StepContext;
  readonly #invocation: Invocation;
  readonly #plan: Plan;
  readonly #before: ProjectState;
  #reading?: Promise<void>;
  #toCompile?: Map<string, { file: string; readsClock: boolean }>;

  /** `before` is the project just before dbt starts. The plan's code stands until dbt's own is known. */
  constructor(context: StepContext, invocation: Invocation, plan: Plan, before: ProjectState) {
    this.#context = context;
    this.#invocation = invocation;
    this.#plan = plan;
    this.#before = before;
    invocation.code = Object.fromEntries(invocation.intended.map((id) => [id, plan.code?.[id] ?? UNKNOWN]));
  }

  /** A killed job can read nothing afterwards, so this follows dbt, which writes its manifest before its first node. */
  take({ name, node }: DbtEvent, targetPath: string, onRecorded: () => void): void {
    // `finish` tries again after a failure.
    if (name === "NodeStart") this.#reading ??= this.#readCode(targetPath).then(onRecorded, () => undefined);
    if (name === "NodeFinished" && node) this.#readCompiled(node, targetPath);
  }

  async finish(targetPath: string): Promise<void> {
    await this.#reading;
    if (!this.#toCompile) await this.#readCode(targetPath);
    const invocation = this.#invocation;
    const { settings, digest } = this.#before;
    const toCompile = [...(this.#toCompile?.keys() ?? [])].filter((id) => !invocation.compiled?.[id]);
    // dbt reads a seed's file only when it loads it.
    const seeds = invocation.intended.filter((id) => id.startsWith("seed."));
    const seedsMayDiffer = seeds.length > 0 && (await readProject(this.#context)).digest !== digest;
    const manifest = (toCompile.length > 0 || seedsMayDiffer) && (await manifestIn(targetPath));
    if (!manifest) return;
    const code = new CodeReader(manifest, settings);
    invocation.compiled = { ...invocation.compiled, ...compiledFingerprints(manifest, code, toCompile) };
    invocation.code = { ...invocation.code, ...whereAgreed(code.fingerprints(seeds), invocation.code ?? {}) };
  }

  async #readCode(targetPath: string): Promise<void> {
    const manifest = await manifestIn(targetPath);
    if (!manifest) return;
    const invocation = this.#invocation;
    const code = new CodeReader(manifest, this.#before.settings);
    const now = await readProject(this.#context);
    // With the same files and the same dbt, a manifest differs only by chance or by the command, which is no edit.
    const { digest, dbt } = this.#plan.project ?? {};
    if (now.digest !== digest || this.#before.digest !== digest || dbtFingerprint(manifest) !== dbt) {
      invocation.code = whereAgreed(
        code.fingerprints(invocation.intended),
        new CodeReader(manifest, now.settings).fingerprints(invocation.intended),
      );
    }
    this.#toCompile = new Map(
      invocation.intended
        .filter((id) => code.needsCompiling(id))
        .map((id) => [id, { file: compiledFileOf(manifest.nodes[id]), readsClock: code.readsOf(id).clock }]),
    );
    for (const [id, { finished_at }] of Object.entries(invocation.nodes))
      if (finished_at) this.#readCompiled(id, targetPath);
  }

  #readCompiled(id: string, targetPath: string): void {
    const wanted = this.#toCompile?.get(id);
    const path = wanted && join(targetPath, wanted.file);
    if (!path || !existsSync(path)) return;
    this.#invocation.compiled ??= {};
    this.#invocation.compiled[id] = compiledFingerprint(readFileSync(path, "utf8"), wanted.readsClock);
  }
}
