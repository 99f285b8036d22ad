import { existsSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";
import { expect, test } from "vitest";
import { parse } from "yaml";

const SCHEMA = "../shared/contracts/data/workflows-schema.json";

test("workflow.yaml is valid against Google's JSON Schema", ({ skip }) => {
  skip(!existsSync(SCHEMA), `Google's schema is not at ${SCHEMA}`);
  const isValid = addFormats(new Ajv({ strict: false })).compile(JSON.parse(readFileSync(SCHEMA, "utf8")));
  const workflow = parse(readFileSync("workflow.yaml", "utf8"));
  expect(isValid(workflow), JSON.stringify(isValid.errors, null, 1)).toBe(true);
  expect(isValid({ ...workflow, main: { steps: [{ a: { goto: "b" } }] } })).toBe(false);
});
