// sunup.schema.json, which editors use to check and complete sunup.yml.
import * as z from "zod";
import { configSchema } from "../../functions/config/schema.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export function configJsonSchema(): JsonSchema {
  const schema = z.toJSONSchema(configSchema, {
    io: "input",
    target: "draft-7",
    override({ jsonSchema: node }) {
      // Where sunup accepts a shorter spelling, an editor must not flag it.
      const { singleItemAllowed, shorthand, description, default: fallback, ...shape } = node;
      const short = singleItemAllowed ? shape.items : shorthand ? { type: "string" } : undefined;
      if (!short) return;
      for (const key of Object.keys(node)) delete node[key];
      Object.assign(node, { description, default: fallback, anyOf: [shape, short] });
    },
  });
  return { ...schema, title: "sunup.yml" };
}
