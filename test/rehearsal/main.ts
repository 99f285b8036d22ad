// `npm run rehearse`. With --verbose, it also prints the functions' and the job's logs.
import { formatDuration } from "../../functions/lib/text.ts";
import { whyNoPubSub, whyNoStorage } from "../support/emulators.ts";
import { rehearse } from "./night.ts";

const LAST_CHARACTERS_SHOWN = 8000;

const obstacle = whyNoPubSub() ?? whyNoStorage();
if (obstacle) {
  console.error(`The rehearsal can't run here: ${obstacle}.`);
  process.exit(2);
}
// Exiting, unlike dying of the signal, stops the emulators and the jobs.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const isVerbose = process.argv.includes("--verbose");
let logs = "";
try {
  await rehearse({
    section: (text) => console.log(`${formatDuration(performance.now()).padStart(7)}  ${text}`),
    output(text) {
      if (isVerbose) process.stderr.write(text);
      else logs += text;
    },
  });
} catch (error) {
  console.error(logs.slice(-LAST_CHARACTERS_SHOWN));
  console.error(error);
  process.exitCode = 1;
}
