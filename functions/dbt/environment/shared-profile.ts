// sunup's own queries use one connection for every job and date. dbt renders its profile anew for each.
import { isDeepStrictEqual } from "node:util";
import type { DbtConfig } from "../../config/dbt.ts";
import type { Config } from "../../config/schema.ts";
import type { RunTime } from "../../config/vars.ts";
import { UsageError } from "../../lib/errors.ts";
import { type Profile, type ProfileSettings, resolveProfile } from "../profile.ts";

const ANOTHER_TIME = { run_date: "2001-02-03", scheduled_at: "2001-02-03T04:05:06.000Z" };
const VARIES = "changes with a job's vars or the run's date, and sunup's own queries can't follow that";

/** The profile at `time`. A field that is not the same for every run counts as not rendered. */
export async function sharedProfile(
  { dbt, jobs }: Config,
  time: RunTime,
  settingsFor: (dbt: DbtConfig, time: RunTime) => ProfileSettings,
): Promise<Profile> {
  const profile = await resolveProfile(settingsFor(dbt, time));
  const [connection, unrendered] = [{ ...profile.connection }, { ...profile.unrendered }];
  const others = [
    settingsFor(dbt, ANOTHER_TIME),
    ...jobs.map(({ vars }) => settingsFor({ ...dbt, vars: { ...dbt.vars, ...vars } }, time)),
  ];
  for (const settings of others) {
    const other = await resolveProfile(settings);
    if (other.type !== profile.type) throw new UsageError(`The type of dbt's target ${VARIES}.`);
    for (const field of Object.keys({ ...profile.connection, ...other.connection })) {
      if (isDeepStrictEqual(profile.connection[field], other.connection[field])) continue;
      delete connection[field];
      unrendered[field] ??= VARIES;
    }
  }
  return { ...profile, connection, unrendered };
}
