// Runs one workflow on Google's engine and on the interpreter, and compares their answers.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { count } from "../../../functions/lib/text.ts";
import { workflowCommand } from "../../../infra/compute.ts";
import { conformanceWorkflow } from "../../../infra/conformance.ts";
import { requireCloud } from "../../deploy/project.ts";
import { execute } from "../../local/workflows/execute.ts";
import { loadWorkflow } from "../../local/workflows/load.ts";
import type { Check, DoctorContext } from "./check.ts";
import { resourcesCheck, sessionOf } from "./cloud.ts";

type Answers = Record<string, unknown>;

export async function interpreterAnswers(): Promise<Answers> {
  let nowMs = 500;
  const clock = {
    nowMs: () => nowMs,
    async sleep(ms: number): Promise<void> {
      nowMs += ms;
    },
  };
  const unused = (): Promise<never> => Promise.reject(new Error("The conformance workflow calls nothing."));
  const { result } = await execute(loadWorkflow(conformanceWorkflow()), null, {
    env: {},
    clock,
    post: unused,
    runJob: unused,
  });
  return result as Answers;
}

async function googleAnswers(subject: DoctorContext): Promise<Answers> {
  const { gcloud } = sessionOf(subject);
  const cloud = requireCloud(subject.project);
  // With the _, it can't be the name of another pipeline's workflow.
  const name = `${cloud.name}_conformance`;
  const location = `--location=${cloud.region}`;
  const cwd = await mkdtemp(join(tmpdir(), "sunup-conformance-"));
  await writeFile(join(cwd, "workflow.yaml"), conformanceWorkflow());
  await gcloud(workflowCommand(name, "workflow.yaml", { cloud }), { cwd }).finally(() =>
    rm(cwd, { recursive: true }),
  );
  try {
    const { state, result, error } = JSON.parse(
      await gcloud(["workflows", "run", name, location, "--format=json"]),
    );
    if (state !== "SUCCEEDED") throw new Error(`The conformance workflow ended ${state}: ${error?.payload}`);
    return JSON.parse(result);
  } finally {
    await gcloud(["workflows", "delete", name, location]);
  }
}

export const conformanceCheck: Check = {
  name: "workflow engine",
  needs: [resourcesCheck.name],
  fix: "It needs the roles that a deploy needs. If Google refused the workflow itself, report this output as a bug in sunup.",
  async run(subject) {
    const [ours, theirs] = await Promise.all([interpreterAnswers(), googleAnswers(subject)]);
    const differences = Object.keys(ours)
      .filter((name) => !isDeepStrictEqual(ours[name], theirs[name]))
      .map(
        (name) =>
          `${name}: Google gives ${JSON.stringify(theirs[name])}, and the interpreter ${JSON.stringify(ours[name])}`,
      );
    if (differences.length === 0) {
      return {
        status: "ok",
        detail: `Google agrees with the interpreter on ${count(Object.keys(ours).length, "behaviour")}`,
      };
    }
    const fix =
      "Local runs may not match the cloud. Try `sunup run --cloud --mode simulate`, and report this output as a bug in sunup.";
    return { status: "failed", detail: differences.join("\n"), fix };
  },
};
