// How something that exists in the cloud is described, so that one engine can plan, apply, check and remove it.
import type { CloudLocation } from "../functions/gcp/environment.ts";
import type { TableDefinition, ViewDefinition } from "./tables.ts";

/** A gcloud command's arguments, without `gcloud` and `--project`. Paths are relative to the staged folder. */
export type GcloudCommand = string[];

/** Stands in a command for a value that is known only at deploy time. */
export const PROJECT_NUMBER = "__PROJECT_NUMBER__";

export interface Dataset {
  location: string;
  /** Each service account's role. */
  access: { role: "READER" | "WRITER"; userByEmail: string }[];
  /** A view comes after what it reads. */
  tables: (TableDefinition | ViewDefinition)[];
}

export interface ResourceId {
  kind: Kind;
  name: string;
}

export interface Resource extends ResourceId {
  /** The keys of what must be in place first. */
  needs?: string[];
  /** Runs only when it is absent. */
  create?: GcloudCommand;
  /** Runs instead of `create` when it is there and has changed. */
  update?: GcloudCommand;
  /** Runs after either. A step with `saveAs` prints the value of that placeholder for those after it. */
  configure?: { command: GcloudCommand; saveAs?: string }[];
  /** Small files that its commands read, by path. */
  files?: Record<string, string>;
  /** Stands for anything else that its commands read, such as the function source. */
  inputs?: string;
  /** gcloud can't make BigQuery tables, so this one goes through the API. */
  dataset?: Dataset;
}

/** Nothing depends on what comes before it, so this is the order of removal. */
export const KINDS = [
  "schedule",
  "release",
  "grant",
  "service",
  "workflow",
  "function",
  "job",
  "image",
  "repository",
  "subscription",
  "topic",
  "dataset",
  "bucket",
  "account",
  "agent",
] as const;

export type Kind = (typeof KINDS)[number];

export function keyOf({ kind, name }: ResourceId): string {
  return `${kind} ${name}`;
}

export function repositoryUrl({ project, region, name }: CloudLocation): string {
  return `${region}-docker.pkg.dev/${project}/${name}`;
}

export function imageUrl(cloud: CloudLocation, releaseId: string): string {
  return `${repositoryUrl(cloud)}/release:${releaseId}`;
}

/** `--flag=A=1,B=2`, with another separator when a value holds a comma (see `gcloud topic escaping`). */
export function mapFlag(flag: string, entries: Record<string, string>): string {
  const pairs = Object.entries(entries).map(([key, value]) => `${key}=${value}`);
  const isFree = (separator: string): boolean => pairs.every((pair) => !pair.includes(separator));
  if (isFree(",")) return `${flag}=${pairs.join(",")}`;
  let number = 0;
  while (!isFree(`~${number}`)) number += 1;
  return `${flag}=^~${number};^${pairs.join(`~${number};`)}`;
}
