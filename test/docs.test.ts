import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS_HEADING, commandTables } from "../scripts/reference/command-tables.ts";

const MANUAL = readdirSync("docs", { recursive: true, encoding: "utf8" })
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

test.each(["README.md", "CHANGELOG.md", "examples/billing/README.md", ...MANUAL])(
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

test("every file and folder that a page for contributors names exists", () => {
  const paths = MANUAL.filter((page) => page.startsWith("docs/contributing/")).flatMap((page) =>
    [...prose(page).matchAll(/`((?:cli|functions|infra|scripts|test)\/[a-z0-9/.-]*)`/g)].map(
      ([, path]) => path,
    ),
  );
  expect(paths.length).toBeGreaterThan(0);
  expect(paths.filter((path) => !existsSync(path))).toEqual([]);
});

test("the commands reference is up to date (npm run reference)", () => {
  const page = readFileSync("docs/reference/commands.md", "utf8");
  expect(page.slice(page.indexOf(COMMANDS_HEADING))).toBe(commandTables());
});

test("the commands reference gives arguments, required options and defaults", () => {
  expect(commandTables()).toContain("sunup rerun [options] <step>");
  expect(commandTables()).toMatch(/^\| `--reason <text>` \| .* \(required\) \|$/m);
  expect(commandTables()).toMatch(/^\| `--port <number>` \| .* \(default: 4747\) \|$/m);
});
