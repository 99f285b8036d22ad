import { expect, test } from "vitest";
import { redactor } from "../functions/secrets.ts";

test("a secret that was stored with a line break after it is masked without one", () => {
  const redact = redactor({ METABASE_API_KEY: "mb_0123456789\n" });
  expect(redact("x-api-key: mb_0123456789; refused")).toBe("x-api-key: *****; refused");
});
