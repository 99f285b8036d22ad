// `npm run reference`: rewrites all that is generated from the config's schema.
import { readFileSync, writeFileSync } from "node:fs";
import { packageFile } from "../../cli/local/package-files.ts";
import { configJsonSchema } from "./json-schema.ts";
import { KEYS_HEADING, keyTables } from "./key-tables.ts";

const schema = configJsonSchema();
writeFileSync(packageFile("sunup.schema.json"), `${JSON.stringify(schema, null, 2)}\n`);
const page = packageFile("docs/config.md");
writeFileSync(page, readFileSync(page, "utf8").split(KEYS_HEADING)[0] + keyTables(schema));
