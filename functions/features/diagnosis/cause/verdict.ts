// The cause of one failure. Failures whose verdicts share a key become one diagnosis.
import { withoutValues } from "../../../dbt/errors/without-values.ts";
import { listSome } from "../../../lib/text.ts";
import type { Cause } from "../../../runs/diagnosis/diagnosis.ts";
import { entryOf } from "../evidence/code-changes.ts";
import { shapeChange } from "../evidence/describe.ts";
import type { CodeChange, FailedNode, RunFacts, SourceChange } from "../facts.ts";
import { codeAbove, nameOf } from "./surroundings.ts";

export interface Verdict {
  cause: Cause;
  origin: string | null;
  /** With the cause and the origin, it tells this fault from another one, on any night. */
  key: string;
  summary: string;
  advice: string;
}

function ownerOf({ graph }: RunFacts, id: string, otherwise: string): string {
  const name = graph.nodes[id]?.owner?.name;
  return name ? `${name}, who owns ${graph.nameOf(id)},` : otherwise;
}

const loaderOf = (facts: RunFacts, id: string): string =>
  ownerOf(facts, id, `Whoever loads ${nameOf(facts, id)}`);

export function codeVerdict(facts: RunFacts, origin: string | null, summary: string): Verdict {
  const edit = origin === null ? undefined : facts.codeChanges.get(origin);
  const file = edit?.file ?? entryOf(facts.manifest ?? facts.lastGood, origin ?? "")?.original_file_path;
  const who = ownerOf(facts, origin ?? "", "Whoever made the change");
  const advice = `${who} should correct or undo it${file ? ` in ${file}` : ""}. Then resume the run.`;
  return { cause: "code-change", origin, key: edit?.before ?? summary, summary, advice };
}

export function editVerdict(facts: RunFacts, change: CodeChange, effect: string): Verdict {
  const { id, before, after, settings } = change;
  const name = `${id.startsWith("macro.") ? "the macro " : ""}${nameOf(facts, id)}`;
  if (before === after && settings.length > 0 && settings.every((one) => one.startsWith("the var "))) {
    const summary = `A change of ${listSome(settings)} in ${name} ${effect}.`;
    const advice = "Whoever made the change should correct or undo it. Then resume the run.";
    return { cause: "code-change", origin: id, key: before ?? "", summary, advice };
  }
  const what = before === undefined ? "The addition" : after === undefined ? "The removal" : "An edit";
  return { ...codeVerdict(facts, id, `${what} of ${name} ${effect}.`), key: before ?? "" };
}

export function schemaVerdict(facts: RunFacts, change: SourceChange): Verdict {
  const { id, after, added, removed, retyped } = change;
  const who = loaderOf(facts, id);
  const names = removed.map(({ name }) => name).join(", ");
  const isDropped = removed.length > 0 && added.length === 0;
  const advice = !after
    ? `${who} should restore the table, or say where it has moved. No change to the code can bring it back.`
    : isDropped
      ? `${who} should restore ${names}. No change to the code can bring the data back: if it is gone for good, take it out of the models that read it.`
      : `Adapt the first model that reads ${nameOf(facts, id)}, unless the change was a mistake. ${who} can tell.`;
  return {
    ...{ cause: "source-schema", origin: id, key: JSON.stringify([removed, retyped]) },
    summary: `The source ${nameOf(facts, id)} ${shapeChange(change)}.`,
    advice: `${advice} Then resume the run.`,
  };
}

export function dataVerdict(facts: RunFacts, origin: string, summary: string): Verdict {
  const advice = origin.startsWith("model.")
    ? `${ownerOf(facts, origin, `Whoever looks after ${nameOf(facts, origin)}`)} should look at the rows, and have them corrected at their source.`
    : `${loaderOf(facts, origin)} should correct the rows.`;
  const then = "A change to the code would only hide them. Then resume the run.";
  return { cause: "source-data", origin, key: "", summary, advice: `${advice} ${then}` };
}

export function unknownVerdict(facts: RunFacts, { id, message }: FailedNode, summary: string): Verdict {
  const error = withoutValues(message, codeAbove(facts, id)).split("\n")[0] ?? "";
  const advice = `${ownerOf(facts, id, "Someone who knows the project")} should look at the evidence.`;
  return { cause: "unknown", origin: null, key: error.replaceAll(nameOf(facts, id), ""), summary, advice };
}
