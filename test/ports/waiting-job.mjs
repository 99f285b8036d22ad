// A job that writes its request to the folder that the request names, and waits there for a file called "finish".
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const request = process.argv[2];
const { folder } = JSON.parse(request);
process.on("SIGTERM", () => {
  writeFileSync(join(folder, "terminated"), "");
  process.exit(1);
});
writeFileSync(join(folder, "request"), request);
setInterval(() => {
  if (existsSync(join(folder, "finish")) || !existsSync(folder)) process.exit(0);
}, 20);
// Where this is preloaded, the real job must never begin.
await new Promise(() => {});
