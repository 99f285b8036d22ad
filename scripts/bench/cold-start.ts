// From starting Node to a listening Functions Framework server, for our bundle and for an empty function.
import { pathToFileURL } from "node:url";
import { execaSync } from "execa";
import { packageFile } from "../../cli/local/package-files.ts";
import { asRatio, atMost, type Benchmark, median, medianMs, spread } from "./benchmark.ts";

function startMs(register: string, name: string): Promise<number> {
  const program = `${register};
    const { getTestServer } = await import("@google-cloud/functions-framework/testing");
    getTestServer(${JSON.stringify(name)}).listen(0, "127.0.0.1", () => process.exit());`;
  const env = {
    SUNUP_PROJECT: "bench",
    SUNUP_REGION: "local",
    SUNUP_NAME: "sunup",
    METADATA_SERVER_DETECTION: "none",
  };
  return medianMs(1, () =>
    execaSync(process.execPath, ["--input-type=module", "--eval", program], {
      cwd: packageFile("."),
      env,
      extendEnv: false,
    }),
  );
}

export const run: Benchmark = async (print, rounds = 15) => {
  const empty =
    'import { http } from "@google-cloud/functions-framework"; http("poll", (_, response) => response.end())';
  const bundle = `import ${JSON.stringify(pathToFileURL(packageFile("dist/cloud/index.js")))}`;
  const [emptyMs, bundleMs]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    emptyMs.push(await startMs(empty, "poll"));
    bundleMs.push(await startMs(bundle, "poll"));
  }
  print(`An empty function: ${spread(emptyMs, 2)}; the bundle: ${spread(bundleMs, 2)}`);
  return [
    atMost(
      "The bundle's cold start against an empty function",
      median(bundleMs) / median(emptyMs),
      1.5,
      asRatio,
    ),
  ];
};
