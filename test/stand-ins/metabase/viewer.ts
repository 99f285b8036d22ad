// A first-time viewer of the sample dashboards. Each request is spelled out, so it shares no logic with sunup.
import type { MetabaseStandIn } from "./server.ts";

const period = { id: "period", type: "date/all-options", value: "past30days" };
const region = { id: "region", type: "string/=", value: ["EU"] };
const search = {
  id: "search",
  type: "string/contains",
  value: ["Ltd"],
  options: { "case-sensitive": false },
};

const REQUESTS: [path: string, parameters: object[]][] = [
  ["2/dashcard/101/card/10", [period, region]],
  ["2/dashcard/101/card/11", [period]],
  ["2/dashcard/102/card/12", [{ id: "plan", type: "string/=", value: null }]],
  ["2/dashcard/104/card/10", [search, { id: "floor", type: "number/=", value: [0] }]],
  ["pivot/2/dashcard/105/card/13", [period]],
  ["2/dashcard/106/card/14", [region]],
  ["7/dashcard/701/card/12", []],
  ["7/dashcard/702/card/15", []],
];

export const CARDS_VIEWED = REQUESTS.length;

/** Opens both tabs of Revenue, then Customers, and says how each card was answered. */
export async function viewDashboards(metabase: MetabaseStandIn): Promise<("hit" | "stale" | "miss")[]> {
  const answers: ("hit" | "stale" | "miss")[] = [];
  for (const [path, parameters] of REQUESTS) {
    const response = await fetch(`${metabase.endpoint}/api/dashboard/${path}/query`, {
      method: "POST",
      headers: { "x-api-key": metabase.env.METABASE_API_KEY, "content-type": "application/json" },
      body: JSON.stringify({ parameters }),
    });
    const { cached, data } = (await response.json()) as { cached?: unknown; data: { rows: number[][] } };
    answers.push(!cached ? "miss" : data.rows[0]?.[0] === metabase.content.dataVersion ? "hit" : "stale");
  }
  return answers;
}
