// Masks the text in JSON data, and leaves what programs go by: keys, numbers, ids, names and statuses.

/** A secret can equal part of a name, as a user `analytics` does of the model `analytics_daily`. */
const NAME_FIELDS = new Set(
  [
    "unique_id name alias identifier schema database relation relation_name source_name package_name",
    "project_name fqn path original_file_path compiled_path patch_path file depends_on parent_map child_map",
    "refs sources resource_type materialized batch_results dbt_schema_version invocation_id invocation key",
    "status state kind severity cause class job mode step slug failed late run_date scheduled_at started_at",
    "finished_at ended_at time_zone",
  ].flatMap((line) => line.split(" ")),
);
/** Their keys are the user's own, so no key within them marks a name. */
const USER_FIELDS = new Set([
  "meta",
  "vars",
  "env",
  "external",
  "args",
  "kwargs",
  "config",
  "unrendered_config",
]);

export function maskFields<T>(data: T, mask: (text: string) => string): T {
  const visit = (value: unknown, isName: boolean, isUsers: boolean): unknown => {
    if (typeof value === "string") return isName ? value : mask(value);
    // A user's Jinja can turn a secret into a number.
    if (typeof value === "number" && isUsers && mask(String(value)) !== String(value))
      return mask(String(value));
    if (Array.isArray(value)) return value.map((item) => visit(item, isName, isUsers));
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, field]) => {
        const isIdList = isName && Array.isArray(field);
        const namesIt = !isUsers && (NAME_FIELDS.has(key) || isIdList);
        return [key, visit(field, namesIt, isUsers || USER_FIELDS.has(key))];
      }),
    );
  };
  return visit(data, false, false) as T;
}
