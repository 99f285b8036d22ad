import { defineConfig } from "vitest/config";

const shared = {
  // dbt reports usage and Google's clients probe the metadata server unless told not to.
  env: { DO_NOT_TRACK: "1", METADATA_SERVER_DETECTION: "none" },
  testTimeout: 240_000,
  hookTimeout: 240_000,
};

export default defineConfig({
  test: {
    globalSetup: ["test/support/build.ts", "test/support/scratch-root.ts"],
    maxWorkers: 2,
    projects: [
      { test: { ...shared, name: "quick", include: ["test/**/*.test.ts"], exclude: ["**/*.full.test.ts"] } },
      { test: { ...shared, name: "full", include: ["test/**/*.full.test.ts"], testTimeout: 900_000 } },
    ],
  },
});
