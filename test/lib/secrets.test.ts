import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { holdsSecret, redactor } from "../../functions/lib/secrets.ts";

test("a secret that was stored with a line break after it is masked without one", () => {
  const redact = redactor({ METABASE_API_KEY: "mb_0123456789\n" });
  expect(redact("x-api-key: mb_0123456789; refused")).toBe("x-api-key: *****; refused");
});

test("a secret is found wherever it lies in a large file", async () => {
  const redact = redactor({ SLACK_BOT_TOKEN: "xoxb-größe-12345" });
  const path = join(mkdtempSync(join(tmpdir(), "sunup-secret-")), "manifest.json");
  const holds = (text) => {
    writeFileSync(path, text);
    return holdsSecret(path, redact);
  };
  // Across the end of the first piece that is read, and through the middle of a letter.
  for (const before of [0, 256 * 1024 - 8, 256 * 1024 - 3, 700_000])
    expect(await holds(`${"x".repeat(before)}xoxb-größe-12345 and more`), `after ${before}`).toBe(true);
  expect(await holds(`${"x".repeat(700_000)}xoxb-größe`)).toBe(false);
});
