import { describe, expect, test } from "vitest";
import { hasOpenApiDocuments, openApiValidator } from "../../stand-ins/openapi.ts";
import { driftCases } from "./drift-cases.ts";

describe.skipIf(!hasOpenApiDocuments)("against the OpenAPI documents (skipped without ../shared)", () => {
  driftCases(true);

  test.each([
    ["hightouch", "PATCH /models/1", "", { slug: "x" }],
    ["hightouch", "GET /models/crm-leads", "", undefined],
    ["hightouch", "GET /models", "page=2", undefined],
    ["github", "GET /repos/a/b/git/refs/heads/main", "", undefined],
    ["github", "POST /repos/a/b/pulls", "", { title: "no head" }],
  ] as const)("the %s document refuses %s %s", (service, line, query, json) => {
    const request = {
      line,
      json,
      query: new URLSearchParams(query),
      text: JSON.stringify(json) ?? "",
      headers: {},
    };
    expect(() => openApiValidator(service)(request)).toThrow("refused with 400");
  });
});
