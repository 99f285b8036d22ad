// What a comparison of one model means, and what follows from it.
import { createHash } from "node:crypto";
import type { Dialect } from "../../ports/warehouse.ts";
import { fingerprint, isSameSql } from "./compare.ts";

export const SIDES = ["dbt", "hightouch", "both", "unknown"] as const;
export type Side = (typeof SIDES)[number];

export const SIDE_TEXT: Record<Side, string> = {
  dbt: "It changed in dbt",
  hightouch: "It changed in Hightouch",
  both: "It changed in both dbt and Hightouch",
  unknown: "The two have never been seen to agree, so it is not known which changed",
};

export interface Comparison {
  dbtSql: string;
  liveSql: string;
  /** What was last deployed, or last seen on both sides. */
  agreedSql: string | undefined;
  dialect: Dialect;
}

/** Undefined when the two agree. */
export function changedSide({ dbtSql, liveSql, agreedSql, dialect }: Comparison): Side | undefined {
  if (isSameSql(dbtSql, liveSql, dialect)) return undefined;
  if (agreedSql === undefined) return "unknown";
  if (isSameSql(liveSql, agreedSql, dialect)) return "dbt";
  return isSameSql(dbtSql, agreedSql, dialect) ? "hightouch" : "both";
}

export function shortHash(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 10);
}

/** Names a difference. It stays the same when either side is only reformatted. */
export function diffId({ dbtSql, liveSql, dialect }: Omit<Comparison, "agreedSql">): string {
  return shortHash(fingerprint(dbtSql, dialect), fingerprint(liveSql, dialect));
}
