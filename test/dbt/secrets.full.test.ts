import { test } from "vitest";
import { expectNamesToSurviveDbtsMask } from "./secrets-cases.ts";

test("a secret that is part of a name changes nothing that real dbt builds", () =>
  expectNamesToSurviveDbtsMask("real"));
