// The governance site on this machine, where only this machine can reach it.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Reply } from "../../functions/commands/command.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { onLoopback } from "../../functions/site/access.ts";
import { siteApp } from "../../functions/site/app.ts";

export interface LocalSite {
  url: string;
  close(): void;
}

export async function serveSite(
  platform: Platform,
  user: string,
  port: number,
  onReply?: (reply: Reply) => void,
): Promise<LocalSite> {
  const app = siteApp(platform, onLoopback(user), onReply);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw error.code === "EADDRINUSE"
      ? new UsageError(`Port ${port} is in use. Choose another with --port.`)
      : error;
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
