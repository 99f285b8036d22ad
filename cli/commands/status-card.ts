import type { Command } from "commander";
import * as z from "zod";
import { text, wholeNumber } from "../../functions/config/values.ts";
import { resourceNames } from "../../functions/gcp/environment.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { STATUS_VIEW } from "../../infra/status-view.ts";
import { type Cli, type CommonOptions, command, parseOptions, print, projectOf } from "./shared/cli.ts";

const flags = z.object({ database: text.optional(), collection: wholeNumber(1, 2 ** 31).optional() });

export function registerStatusCard(program: Command, cli: Cli): void {
  command(program, "status-card", "create or update the Metabase card that says when the data will be ready")
    .option("--database <name>", "the warehouse's name in Metabase (default: metabase.database)")
    .option("--collection <id>", "where to put a new card (default: the top collection)")
    .action(async (options: CommonOptions) => {
      const { configFile, config } = projectOf(cli, options);
      const { cloud, metabase } = config;
      const { database = metabase?.database, collection } = parseOptions(flags, options);
      if (!cloud)
        throw new UsageError(
          `${configFile} has no cloud section. The card reads a view that sunup deploy creates.`,
        );
      if (!metabase) throw new UsageError(`${configFile} has no metabase.url.`);
      if (!database)
        throw new UsageError(
          `Name the warehouse as Metabase does, with --database or metabase.database in ${configFile}.`,
        );

      const { connectMetabase } = await import("../../functions/integrations/metabase/client.ts");
      const { saveStatusCard } = await import("../../functions/integrations/metabase/status-card.ts");
      const view = `${cloud.project}.${resourceNames(cloud).dataset}.${STATUS_VIEW}`;
      const card = await saveStatusCard(connectMetabase(cli.env, metabase), { database, view, collection });
      const url = `${metabase.url}/question/${card.id}`;
      print(cli, options, { ...card, url }, () => [`${card.created ? "Created" : "Updated"} ${url}`]);
    });
}
