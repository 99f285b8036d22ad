// Over a real socket, because the server's requests are not the ones that `app.request` makes.
import { expect, onTestFinished, test } from "vitest";
import { serveSite } from "../../cli/local/site.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

const LIMIT_BYTES = 24 * 1024;

const formOf = (bytes: number) => "args=debug&unused=".padEnd(bytes, "x");

async function poster() {
  const { url, close } = await serveSite(virtualPipeline().platform, "operator", 0);
  onTestFinished(close);
  return (body: string | ReadableStream) =>
    fetch(`${url}/dbt`, { method: "POST", headers: { origin: url }, body, duplex: "half" });
}

test.each([
  ["states its length", (form: string) => form],
  ["comes in chunks", (form: string) => new Blob([form]).stream()],
])("a form that %s is read up to 24 KB, and refused past it", async (_, bodyOf) => {
  const post = await poster();
  const read = await post(bodyOf(formOf(LIMIT_BYTES)));
  expect(await read.text()).toContain("dbt debug is not allowed here");
  const refused = await post(bodyOf(formOf(LIMIT_BYTES + 1)));
  expect([refused.status, await refused.text()]).toEqual([413, "The form is over the limit of 24 KB."]);
});

test("a body is refused without waiting for its end", async () => {
  const post = await poster();
  const neverEnding = new ReadableStream({
    start: (body) => body.enqueue(Buffer.from(formOf(LIMIT_BYTES + 1))),
  });
  expect((await post(neverEnding)).status).toBe(413);
});
