// `npm run reference`: rewrites all that is generated from the config's schema and the command line program.
import { readFileSync, writeFileSync } from "node:fs";
import { packageFile } from "../../cli/local/package-files.ts";
import { COMMANDS_HEADING, commandTables } from "./command-tables.ts";
import { configJsonSchema } from "./json-schema.ts";
import { KEYS_HEADING, keyTables } from "./key-tables.ts";

/** Keeps the page's text above the heading, which is not generated. */
function replaceFrom(heading: string, path: string, generated: string): void {
  const page = packageFile(path);
  writeFileSync(page, readFileSync(page, "utf8").split(heading)[0] + generated);
}

const schema = configJsonSchema();
writeFileSync(packageFile("sunup.schema.json"), `${JSON.stringify(schema, null, 2)}\n`);
replaceFrom(KEYS_HEADING, "docs/reference/config.md", keyTables(schema));
replaceFrom(COMMANDS_HEADING, "docs/reference/commands.md", commandTables());
