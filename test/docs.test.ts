import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const MANUAL = readdirSync("docs")
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

const prose = (page) => readFileSync(page, "utf8").replace(/^```.*?^```/gms, "");

function linksIn(page) {
  return [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them. */
function anchorsIn(page) {
  return [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test.each(["README.md", "examples/billing/README.md", ...MANUAL])(
  "every link in %s leads somewhere",
  (page) => {
    const broken = linksIn(page).filter(
      ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsIn(file).includes(anchor)),
    );
    expect(broken).toEqual([]);
  },
);

test("the README links to every page of the manual", () => {
  expect(linksIn("README.md").map(({ file }) => file)).toEqual(expect.arrayContaining(MANUAL));
});
