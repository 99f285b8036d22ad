import { expect, test } from "vitest";
import { metabaseSchema } from "../../functions/config/integrations/metabase.ts";

const url = "https://bi.example.com";

test("addresses and dashboards are read as people paste them", () => {
  const dashboards = [2, "2", "7-customers", `${url}/dashboard/9-revenue?tab=3`];
  expect(metabaseSchema.parse({ url: `${url}/dashboard/2-revenue`, warm: { dashboards } })).toMatchObject({
    url,
    warm: { dashboards: [2, 7, 9] },
  });
  expect(metabaseSchema.parse({ url: `${url}/bi/api/`, warm: { dashboards: "2, 7" } })).toMatchObject({
    url: `${url}/bi`,
    warm: { dashboards: [2, 7] },
  });
});

test.each([
  [{ url: "https://me:secret@bi.example.com" }, "must not hold a password"],
  [{ warm: {} }, "needs dashboards"],
  [{ warm: { dashboards: ["Revenue"] } }, "is not a dashboard"],
  [{ warm: { dashboards: [`${url}/question/4`] } }, "is not a dashboard"],
  [{ warm: { top: 5000 } }, "from 1 to 200"],
  [{ send: { dashboard: 2, to: [] } }, "from 1 to 200"],
  [{ send: { dashboard: 2, to: "everyone" } }, "is not an email address"],
  [{ send: { dashboard: 2, to: "a@example.com", subscription: 3 } }, "not both"],
])("refuses %j", (settings, message) => {
  expect(() => metabaseSchema.parse({ url, ...settings })).toThrow(message);
});
