// One day: the morning's loads, the night at 09:00, and what the team does about it.
import type { Json } from "../support/model-dbt/manifest-shapes.ts";
import type { Move } from "./moves.ts";
import { dateAfter } from "./project.ts";
import { isReady, type Team, verdictText, WrongVerdictError } from "./team.ts";

/** sunup may stop once to say that a hook is still due, and once more for dates to fill. */
const MAX_RESUMES = 3;

/** Does only what sunup's own messages ask for: runs it again, fills missing dates, and refreshes `mayRefresh`. */
async function resumeUntilReady(team: Team, night: Json, mayRefresh?: string): Promise<void> {
  let run = night;
  for (let resumes = 0; !isReady(run); resumes++) {
    if (resumes === MAX_RESUMES)
      throw new WrongVerdictError(`All is fixed, but the night stays: ${verdictText(run)}`);
    if (run.caveats?.some(({ kind }) => kind === "missing-dates")) await team.backfill({ missing: true });
    const problems = [...(run.caveats ?? []), ...(run.failures ?? []).filter(({ final }) => final)];
    if (
      mayRefresh &&
      problems.some(({ message }) => message?.includes(`--full-refresh --select ${mayRefresh}`))
    )
      await team.fullRefresh(mayRefresh);
    // sunup can't tell that a changed source has only gained later rows.
    if (
      run.caveats?.some(({ kind, unique_id }) => kind === "outdated-rows" && unique_id.endsWith(".caught_up"))
    )
      await team.fullRefresh("caught_up");
    run = await team.runNight();
    await team.check(run);
  }
}

/** Gives whether the day had to end ready. A move that combines comes first, so that its edit repairs nothing. */
export async function liveDay(team: Team, moves: Move[]): Promise<boolean> {
  const { shop, date } = team;
  const { ads, isStale, isMissed, resume, mayRefresh, nextDay }: Move = Object.assign({}, ...moves);
  async function play(part: keyof Move): Promise<void> {
    for (const move of moves) await (move[part] as () => unknown)?.();
  }

  await shop.goTo(`${date}T08:00`);
  await team.load([
    "raw.orders",
    "raw.inbox",
    ...(isStale ? [] : ["raw.customers" as const]),
    ...(ads ? [] : ["raw.ads" as const]),
  ]);
  await play("beforeNight");
  shop.at("09:20", () => play("duringWait"));
  if (ads) shop.at(ads === "during-wait" ? "09:50" : "14:30", () => team.load(["raw.ads"]));

  await shop.goTo("09:00");
  const night = isMissed ? {} : await team.runNight();
  await play("atNightsEnd");
  await team.check(night);

  await shop.goTo("14:05");
  await play("beforeFix");
  await shop.goTo(resume === "two-days-later" ? `${dateAfter(date, 2)}T07:00` : "15:00");
  await play("fix");
  if (!resume) await resumeUntilReady(team, night, mayRefresh);
  else if (resume !== "never") await team.check(await team.runNight());

  await play("afterwards");
  // A backfill or another job must leave the night's "ready" true.
  if (!resume && moves.some(({ afterwards }) => afterwards)) {
    const status = await shop.status({ run_date: date });
    await team.check(status);
    await resumeUntilReady(team, status);
  }
  await play("atDaysEnd");
  team.date = dateAfter(date, resume === "two-days-later" ? 2 : 1);
  return nextDay ? liveDay(team, [nextDay]) : !resume;
}
