import * as z from "zod";
import { flag, listOf, name, oneOf, positiveDuration, scalarText, text } from "../values.ts";
import { varsSchema, withPlaceholders } from "../vars.ts";

const words = z.array(scalarText).min(1, "must not be empty.");

const httpSchema = z.strictObject({
  url: withPlaceholders(text)
    .refine((url) => /^(https?:\/\/|\$\{)/.test(url), "must start with https://, http:// or ${VARIABLE}.")
    .describe("The address. ${NAME} is replaced by that environment variable."),
  method: oneOf(["post", "put", "patch", "get", "delete"])
    .prefault("post")
    .describe("post, put, patch, get or delete."),
  headers: z
    .record(z.string(), scalarText)
    .prefault({})
    .describe("Headers, where ${NAME} keeps a secret out of this file."),
  body: varsSchema
    .optional()
    .describe("Keys added to the JSON body, which holds the run's date, status and artifacts."),
});

const ACTIONS = ["run", "dbt", "http"] as const;

const userStepSchema = z
  .strictObject({
    name: name.describe("Its name in events, the summary and sunup rerun."),
    when: oneOf(["before-build", "after-build", "on-failure"]).describe(
      "before-build, after-build or on-failure.",
    ),
    run: z
      .union([text, words], { error: "must be a shell line, or a list of a program and its arguments." })
      .optional()
      .describe("A shell line, or a program and its arguments as a list. It runs in this file's folder."),
    dbt: withPlaceholders(z.union([text, words], { error: "must be a macro's name, or dbt's arguments." }))
      .refine(
        (value) => typeof value !== "string" || !/["']/.test(value),
        "holds quotes, so write it as a list of arguments.",
      )
      .optional()
      .describe("A macro for dbt run-operation, or a dbt subcommand with its arguments."),
    args: varsSchema.optional().describe("The macro's arguments."),
    env: z
      .record(z.string(), withPlaceholders(scalarText))
      .optional()
      .describe("Variables for this step alone, added to dbt.env. ${NAME} passes on a secret."),
    http: z
      .preprocess((value) => (typeof value === "string" ? { url: value } : value), httpSchema)
      .meta({ shorthand: "url" })
      .optional()
      .describe("An HTTP call, or just its address. Any answer but a 2xx is a failure."),
    timeout: positiveDuration
      .refine(({ ms }) => ms <= 43_200_000, "must be at most 12h.")
      .prefault("10m")
      .describe("How long it may take before it is stopped."),
    blocking: flag
      .optional()
      .describe("Whether its failure fails the run. Default: true before the build, else false."),
    repeatable: flag
      .prefault(false)
      .describe("Whether doing it twice is harmless, so that it may be retried."),
  })
  .superRefine((step, context) => {
    if (ACTIONS.filter((action) => step[action] !== undefined).length !== 1) {
      context.addIssue(`needs exactly one thing to do. Accepted: ${ACTIONS.join(", ")}.`);
    }
    if (step.env && step.http)
      context.addIssue({ code: "custom", path: ["env"], message: "belongs with run or dbt." });
    if (step.args && !step.dbt)
      context.addIssue({ code: "custom", path: ["args"], message: "belongs with dbt." });
  });

const MAX_USER_STEPS = 50;

export const userStepsSchema = listOf(userStepSchema).refine(
  (steps) => steps.length <= MAX_USER_STEPS,
  `must be at most ${MAX_USER_STEPS} steps.`,
);

export type UserStep = z.output<typeof userStepSchema>;
