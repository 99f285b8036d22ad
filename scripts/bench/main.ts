// `npm run bench [NAME…] [-- --peers]`: runs the named benchmarks, or all of them. It exits 1 when a target is missed.
import { cpus } from "node:os";
import type { Benchmark } from "./benchmark.ts";

const BENCHMARKS: Record<string, () => Promise<{ run: Benchmark }>> = {
  night: () => import("./night.ts"),
  overhead: () => import("./overhead.ts"),
  ledger: () => import("./ledger.ts"),
  "cold-start": () => import("./cold-start.ts"),
  "billed-steps": () => import("./billed-steps.ts"),
  peers: () => import("./peers.ts"),
  estimate: () => import("./estimate.ts"),
  status: () => import("./status.ts"),
  site: () => import("./site.ts"),
};

const known = Object.keys(BENCHMARKS);
const named = process.argv.slice(2).filter((word) => word !== "--peers");
// The peers take minutes to install, so they run only when asked for.
const peers = process.argv.includes("--peers") ? ["peers"] : [];
const asked = [...(named.length > 0 ? named : known.filter((name) => name !== "peers")), ...peers];
const unknown = asked.filter((name) => !known.includes(name));
if (unknown.length > 0) {
  console.error(`There is no benchmark named ${unknown.join(", ")}. Accepted: ${known.join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version} on ${cpus().length} × ${cpus()[0]?.model}`);
for (const [name, load] of Object.entries(BENCHMARKS)) {
  if (!asked.includes(name)) continue;
  console.log(`\n${name}`);
  for (const { what, measured, target, met } of await (await load()).run(console.log)) {
    console.log(`${met ? "met   " : "MISSED"}  ${what}: ${measured} (target: ${target})`);
    if (!met) process.exitCode = 1;
  }
}
