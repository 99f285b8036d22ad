import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import * as z from "zod";
import { connectMetabase } from "../../../functions/integrations/metabase/client.ts";
import { saveStatusCard } from "../../../functions/integrations/metabase/status-card.ts";
import { startMetabase } from "../../stand-ins/metabase/server.ts";
import { CLI } from "../../support/dbt-project.ts";
import { RunningCommand } from "../../support/running-command.ts";

const newCard = z.object({
  name: z.string().min(1),
  display: z.string().min(1),
  visualization_settings: z.object({}),
  dataset_query: z.object({
    database: z.literal(2),
    type: z.literal("native"),
    native: z.object({ query: z.string() }),
  }),
});

/** It starts with a person's card of the same name. */
async function metabaseWithCards() {
  const cards = [{ id: 1, name: "When will the data be ready?", description: null, collection_id: null }];
  const page = (found, query) => ({
    body: { data: found.slice(Number(query.get("offset"))).slice(0, 1), total: found.length },
  });
  const server = await startMetabase({}, [
    [
      "GET /api/collection/(\\w+)/items",
      ({ query }, id) =>
        page(
          cards.filter((card) => String(card.collection_id ?? "root") === id),
          query,
        ),
    ],
    [
      "GET /api/search",
      ({ query }) =>
        page(
          cards.filter(({ name }) => name === query.get("q")),
          query,
        ),
    ],
    [
      "POST /api/card",
      ({ json }) => {
        if (!newCard.safeParse(json).success) return { status: 400, body: { errors: {} } };
        cards.push({ ...json, id: cards.length + 1 });
        return { body: cards.at(-1) };
      },
    ],
    ["PUT /api/card/(\\d+)", ({ json }, id) => ({ body: Object.assign(cards[id - 1], json) })],
  ]);
  onTestFinished(server.stop);
  return { server, cards };
}

test("the card is made once, and found again after it was renamed or moved", async () => {
  const { server, cards } = await metabaseWithCards();
  const metabase = connectMetabase(server.env, { url: server.endpoint, timeout: { ms: 60_000 } });
  const save = () => saveStatusCard(metabase, { database: "analytics", view: "acme.sunup.pipeline_status" });
  expect(await save()).toEqual({ id: 2, created: true });
  const { name, dataset_query } = cards[1];

  for (const change of [{ name: "Status" }, { name, collection_id: 7 }]) {
    Object.assign(cards[1], change, { dataset_query: {} });
    expect(await save()).toEqual({ id: 2, created: false });
    expect(cards[1]).toMatchObject({ ...change, dataset_query });
  }
  expect([cards.length, cards[0].dataset_query]).toEqual([2, undefined]);
});

test("sunup status-card reads the deployed pipeline's view", async () => {
  const { server, cards } = await metabaseWithCards();
  const cwd = mkdtempSync(join(tmpdir(), "sunup-card-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const cloud = { project: "acme-data", region: "us-central1", name: "night-shift", target: "prod" };
  writeFileSync(join(cwd, "dbt_project.yml"), "name: shop");
  writeFileSync(
    join(cwd, "sunup.yml"),
    stringify({ dbt: { project_dir: "." }, cloud, metabase: { url: server.endpoint } }),
  );
  const sunup = (...args) =>
    new RunningCommand(process.execPath, [CLI, "status-card", ...args], { cwd, env: server.env }).finished;

  expect(await sunup()).toMatchObject({
    code: 2,
    output: expect.stringContaining("--database or metabase.database"),
  });
  expect((await sunup("--database", "Analytics", "--collection", "7")).stdout).toBe(
    `Created ${server.endpoint}/question/2\n`,
  );
  expect(cards[1]).toMatchObject({
    collection_id: 7,
    dataset_query: { native: { query: expect.stringContaining("`acme-data.night_shift.pipeline_status`") } },
  });
});
