import { expect, test } from "vitest";
import {
  MOUNTED_SECRETS_VARIABLE,
  mountedSecretPath,
  withMountedSecrets,
} from "../../functions/gcp/mounted-secrets.ts";

test("a rotated secret reaches the next request", async () => {
  const files = { [mountedSecretPath("SLACK_BOT_TOKEN")]: "old" };
  const request = () =>
    withMountedSecrets(
      { [MOUNTED_SECRETS_VARIABLE]: "SLACK_BOT_TOKEN", OTHER: "kept" },
      async (path) => files[path],
    );
  expect(await request()).toMatchObject({ SLACK_BOT_TOKEN: "old", OTHER: "kept" });
  files[mountedSecretPath("SLACK_BOT_TOKEN")] = "new";
  expect((await request()).SLACK_BOT_TOKEN).toBe("new");
});
