// Serves the functions of the staged source in the working directory, each under the real Functions Framework.
// The framework's own command line listens on every interface and serves one function, so it isn't used.
// Usage: node functions-host.mjs PORT PREFIX, after which the function NAME is at /PREFIX + NAME.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [port, prefix] = process.argv.slice(2);
const require = createRequire(resolve("package.json"));
await import(pathToFileURL(resolve(require("./package.json").main)).href);
const { getTestServer } = require("@google-cloud/functions-framework/testing");

const servers = new Map();
createServer((request, response) => {
  const [, name, rest] = new RegExp(`^/${prefix}([^/]+)(.*)$`).exec(request.url) ?? [];
  try {
    if (!servers.has(name)) servers.set(name, getTestServer(name));
  } catch {
    response.writeHead(404).end();
    return;
  }
  request.url = rest || "/";
  servers.get(name).emit("request", request, response);
}).listen(Number(port), "127.0.0.1");
