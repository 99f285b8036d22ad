// Where things live in the store. State stays for good under runs/; what is under artifacts/ may expire.

export interface RunName {
  job: string;
  scheduled_at: string;
}

/** Such as `nightly/2026-01-31T0900Z`. It sorts by time, and is a valid folder name everywhere. */
export function runId({ job, scheduled_at }: RunName): string {
  return `${job}/${scheduled_at.slice(0, 16).replace(":", "")}Z`;
}

/** The scheduled time that a folder under `runs/<job>/` stands for. */
export function scheduledAtOf(folder: string): string {
  return `${folder.slice(0, 13)}:${folder.slice(13, 15)}:00.000Z`;
}

export const stateKey = (run: RunName, name: string): string => `runs/${runId(run)}/${name}`;
export const recordKey = (run: RunName): string => stateKey(run, "run.json");
export const invocationKey = (run: RunName, key: string): string => stateKey(run, `invocations/${key}.json`);

export const artifactKey = (run: RunName, name: string): string => `artifacts/${runId(run)}/${name}`;
/** The folder of one job execution's artifacts and logs. */
export const invocationFolder = (run: RunName, key: string): string =>
  artifactKey(run, `invocations/${key}/`);

export const lastGoodManifestKey = (job: string): string => `latest/${job}/manifest.json`;
