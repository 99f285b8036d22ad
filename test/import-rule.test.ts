// The linter must refuse an import that points the wrong way. Each probe is one file in a copy of the layout.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder, writeTree } from "./deploy/support.ts";

const root = join(import.meta.dirname, "..");
/** From the top down. A folder may import its own layer and those below. */
const LAYERS = [
  ["handlers"],
  ["commands", "subscribers", "governance"],
  ["steps"],
  ["tasks", "manual", "hightouch"],
  ["runs", "modes", "reports", "dbt", "integrations", "warehouse"],
  ["ports", "config"],
];
const FOLDERS = [...LAYERS.flat(), "gcp"];
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

function isAllowed(from: string, to: string) {
  if (to === "@google-cloud/storage") return from === "gcp";
  if (!FOLDERS.includes(to)) return false;
  if (to === "gcp") return from === "handlers";
  if (from === "gcp") return ["ports", "config", "dbt", "integrations", "warehouse"].includes(to);
  return depthOf(to) >= depthOf(from);
}

test("every folder of functions/ has a layer", () => {
  const folders = readdirSync(join(root, "functions"), { withFileTypes: true }).filter((entry) =>
    entry.isDirectory(),
  );
  expect(folders.map(({ name }) => name).sort()).toEqual(FOLDERS.toSorted());
});

test("lint refuses exactly the imports that break the layers, static or dynamic", () => {
  const targets = [...FOLDERS, "../scripts", "../infra", "../test", "@google-cloud/storage"];
  const probes = FOLDERS.flatMap((from) =>
    targets
      .filter((to) => to !== from)
      .flatMap((to) => {
        const source = to.startsWith("@") ? to : `../${to}/x.ts`;
        return [`import "${source}";`, `await import("${source}");`].map((text, form) => ({
          file: `functions/${from}/${to.replace(/\W/g, "")}-${form}.ts`,
          text,
          allowed: isAllowed(from, to),
        }));
      }),
  );
  const { overrides } = JSON.parse(readFileSync(join(root, "biome.json"), "utf8"));
  const cwd = writeTree(scratchFolder(), {
    "biome.json": JSON.stringify({ overrides }),
    ...Object.fromEntries(probes.map(({ file, text }) => [file, text])),
  });
  const biome = join(root, "node_modules/.bin/biome");
  const { stdout } = spawnSync(biome, ["lint", "--reporter=github", "--max-diagnostics=none"], {
    cwd,
    encoding: "utf8",
  });
  const refused = [...stdout.matchAll(/noRestrictedImports,file=.*?(functions\/[^,]+)/g)].map(
    ([, file]) => file,
  );
  expect(refused.sort()).toEqual(probes.flatMap(({ file, allowed }) => (allowed ? [] : file)).sort());
});
