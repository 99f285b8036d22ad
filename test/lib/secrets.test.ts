import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { maskFields } from "../../functions/lib/mask-fields.ts";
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

const AWKWARD = `pä ss'w"o\\rd/+€`;

test.each([
  ["JSON", `pä ss'w\\"o\\\\rd/+€`],
  ["Python's JSON", `p\\u00e4 ss'w\\"o\\\\rd/+\\u20ac`],
  ["JSON in JSON", `p\\\\u00e4 ss'w\\\\\\"o\\\\\\\\rd/+\\\\u20ac`],
  ["Python's repr", `pä ss\\'w"o\\\\rd/+€`],
  ["SQL", `pä ss''w"o\\rd/+€`],
  ["Python's quote", "p%C3%A4%20ss%27w%22o%5Crd/%2B%E2%82%AC"],
  ["a form", "p%C3%A4+ss%27w%22o%5Crd%2F%2B%E2%82%AC"],
  ["a query", "p%C3%A4%20ss'w%22o%5Crd%2F%2B%E2%82%AC"],
])("a secret is masked as %s writes it", (_, written) => {
  expect(redactor({ STRIPE_KEY: AWKWARD })(`<${written}>`)).toBe("<*****>");
});

test("each line of a key is masked, also when it is indented or comes from a key file", () => {
  const pem = "-----BEGIN KEY-----\r\nMIIEvQIBADANBgkqhkiG9w0B\r\nAQEFAASCBKcwggSj\r\n";
  const file = JSON.stringify({ project_id: "acme-analytics-123456", private_key: pem }, null, 2);
  for (const value of [pem, file]) {
    const redact = redactor({ SUNUP_SECRETS: "SIGNER", SIGNER: value });
    expect(redact("  MIIEvQIBADANBgkqhkiG9w0B\n  AQEFAASCBKcwggSj in acme-analytics-123456")).toBe(
      "  *****\n  ***** in acme-analytics-123456",
    );
  }
});

test("a token that was cut anywhere is masked, down to twelve characters", () => {
  const token = "sk_live_4eC39HqLyjWDarjtT1zdp7dc";
  const redact = redactor({ STRIPE_KEY: token });
  for (let from = 0; from + 12 <= token.length; from++)
    expect(redact(`...${token.slice(from, from + 12)}...`)).toBe("...*****...");
});

test("six characters are masked, as is the password in an address, and five are not", () => {
  const redact = redactor({
    A_PASSWORD: "hunter",
    B_PASSWORD: "admin",
    DB: "postgres://me:s3cr3t!@db/x",
    PWD: "/srv/shop",
  });
  expect(redact("hunter admin s3cr3t! /srv/shop")).toBe("***** admin ***** /srv/shop");
});

test("labelled masks give back the very text, also where secrets overlap or are cut", () => {
  const redact = redactor({ A_KEY: AWKWARD, B_KEY: "abcdef123456ghijkl", C_KEY: "ghijkl-more" });
  const text = `${AWKWARD} ${encodeURIComponent(AWKWARD)} abcdef123456ghijkl-more cdef123456ghij ***** *****[x]`;
  const stored = JSON.stringify(redact.labelled?.(text));
  expect(stored).toMatch(/^"\*{5}\[A_KEY\] /);
  expect(stored).not.toMatch(/rd|123456|more/);
  expect(JSON.parse(redact.restoreJson?.(stored) ?? "")).toBe(text);
});

test("a secret that a user's config holds as a number is masked, and dbt's own numbers are not", () => {
  const node = { bytes_billed: 83749201, meta: { pin: 83749201, rank: 3 } };
  expect(maskFields(node, redactor({ PIN_PASSWORD: "83749201" }))).toEqual({
    bytes_billed: 83749201,
    meta: { pin: "*****", rank: 3 },
  });
});
