// The `cloud:` section of sunup.yml.
import * as z from "zod";
import { listOf, matching, parsedText, positiveDuration, scalarText, text, wholeNumber } from "./values.ts";

const DAY_MS = 86_400_000;
/** The least and most memory that Cloud Run allows with each number of CPUs. */
const MEMORY_MIB_BY_CPU: Record<number, [number, number]> = {
  1: [512, 4096],
  2: [512, 8192],
  4: [2048, 16_384],
  6: [4096, 24_576],
  8: [4096, 32_768],
};

function recordOf<Value extends z.ZodType>(
  key: RegExp,
  expected: string,
  value: Value,
): z.ZodRecord<z.ZodString, Value> {
  return z.record(z.string().regex(key), value, {
    error: (issue) => (issue.code === "invalid_key" ? `is not ${expected}.` : undefined),
  });
}

function variables<Value extends z.ZodType>(value: Value): z.ZodRecord<z.ZodString, Value> {
  return recordOf(
    /^(?!(PORT|K_(SERVICE|REVISION|CONFIGURATION)|CLOUD_RUN_\w+|SUNUP_(PROJECT|REGION|NAME))$)[A-Za-z_]\w*$/,
    "a variable that can be set. Use letters, digits and _, and no name that Cloud Run or sunup sets itself",
    value,
  );
}

// The value is not quoted back, in case it is the secret itself.
const secretName = parsedText(
  (value) => (/^(?!xox[a-z]-|gh[a-z]_|github_pat_|mb_)[\w-]{1,255}$/.test(value) ? value : undefined),
  () => "must be the name of a secret in Secret Manager, such as slack-token, and never its value.",
);

const memoryMib = parsedText(
  (value) => {
    const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) *([mg])i?b?$/i.exec(value) ?? [];
    return amount ? Math.round(Number(amount) * (unit.toLowerCase() === "g" ? 1024 : 1)) : undefined;
  },
  (value) => `"${value}" is not an amount of memory. Write it like 512Mi or 4Gi.`,
);

const image = z.strictObject({
  context: text
    .optional()
    .describe(
      "The folder that is copied into the image, such as a monorepo's root. By default, the folder of sunup.yml. The dbt project and its local packages are always copied.",
    ),
  exclude: listOf(text)
    .prefault([])
    .describe("Patterns to leave out of the image, as in .gitignore, which is honoured too."),
  requirements: text
    .optional()
    .describe(
      "The requirements file, pyproject.toml, uv.lock, poetry.lock or Pipfile.lock that installs dbt. By default, one beside the project that names the target's adapter, or else sunup's pinned dbt.",
    ),
  python: matching(/^3\.\d\d(\.\d+)?$/, 'a Python version. Write it in quotes, like "3.12"')
    .prefault("3.12")
    .describe("The image's Python version."),
  dockerfile: text
    .optional()
    .describe(
      "Your own Dockerfile, which must put dbt on PATH in an image with glibc. sunup adds itself and the project on top.",
    ),
  build_secrets: variables(secretName)
    .prefault({})
    .describe(
      "Variables that only the installs and `dbt deps` see, each with its secret's name: a token for private packages, for instance.",
    ),
});

const job = z.strictObject({
  cpu: wholeNumber(1, 8).prefault(2).describe("The job's CPUs: 1, 2, 4, 6 or 8."),
  memory: memoryMib.prefault("4Gi").describe("The job's memory. Files that dbt writes count against it."),
  timeout: positiveDuration
    .refine(({ ms }) => ms <= 7 * DAY_MS, "must be at most 168h, Cloud Run's limit.")
    .prefault("6h")
    .describe(
      "How long the job may take for a task outside a run, such as manual dbt. A run's steps follow dbt.timeout.",
    ),
});

const warehouse = z.strictObject({
  project: text.optional().describe("The project of a table that is named without one."),
  execution_project: text.optional().describe("The project that is billed for queries."),
  dataset: text.optional().describe("The dataset of a table that is named without one."),
  location: text.optional().describe("The BigQuery location of your data, and of sunup's own dataset."),
  type: text.optional().describe("dbt's adapter, where it is not bigquery. Deploy always sets it."),
  connection: z
    .record(z.string(), z.union([z.string(), z.strictObject({ secret: text })]))
    .optional()
    .describe("A Postgres target's fields, for the functions. Deploy always sets them."),
});

export const cloudSchema = z
  .strictObject({
    project: matching(/^[a-z][a-z0-9-]*[a-z0-9]$/, "a project id, such as my-project").describe(
      "The id of the Google Cloud project to deploy to.",
    ),
    region: matching(/^[a-z]+-[a-z]+\d+$/, "a region, such as us-central1")
      .prefault("us-central1")
      .describe("The region of the functions, the job, the workflow and the bucket."),
    name: matching(
      /^(?=.{2,20}$)[a-z][a-z0-9]*(-[a-z0-9]+)*$/,
      "2 to 20 lowercase letters, digits and -, starting with a letter",
    )
      .prefault("sunup")
      .describe("Starts every resource's name, so that staging and production can share a project."),
    target: text.prefault("prod").describe("The dbt target that the cloud builds. A laptop run refuses it."),
    warehouse: warehouse
      .prefault({})
      .describe(
        "Where the readiness checks and reports query. Deploy fills in what you leave out from the dbt target.",
      ),
    service_account: matching(/^[\w.-]+@[\w.-]+\.gserviceaccount\.com$/, "a service account's address")
      .optional()
      .describe("Your own service account for the job that runs dbt. sunup gives it no access to your data."),
    env: variables(scalarText).prefault({}).describe("Environment variables for the job and the functions."),
    secrets: variables(secretName)
      .prefault({})
      .describe("Environment variables that hold secrets, each with its secret's name in Secret Manager."),
    secret_files: recordOf(
      /^(?!\/(app|opt|usr|dev|proc|sys)\/|\/(etc|tmp)\/[^/]+$)(\/[\w.-]+){2,}$/,
      "an absolute path in a folder of its own, such as /secrets/bigquery/key.json",
      secretName,
    )
      .prefault({})
      .describe(
        "Files that hold secrets, such as a profile's keyfile: each absolute path with its secret's name.",
      ),
    image: image.prefault({}).describe("How the job's image is built."),
    job: job.prefault({}).describe("The size of the Cloud Run job that runs dbt."),
  })
  .superRefine((cloud, context) => {
    const fault = (path: string[], message: string): void =>
      context.addIssue({ code: "custom", path, message });
    if (cloud.project.length > 30) fault(["project"], "is longer than a project id's 30 characters.");
    const [least, most] = MEMORY_MIB_BY_CPU[cloud.job.cpu] ?? [];
    if (!least || !most) fault(["job", "cpu"], "must be 1, 2, 4, 6 or 8.");
    else if (cloud.job.memory < least || cloud.job.memory > most) {
      fault(["job", "memory"], `must be ${least}Mi to ${most / 1024}Gi when cpu is ${cloud.job.cpu}.`);
    }
    if (cloud.image.dockerfile && cloud.image.requirements) {
      fault(["image", "requirements"], "can't go with dockerfile, which installs dbt itself.");
    }
    for (const variable of Object.keys(cloud.secrets)) {
      if (Object.hasOwn(cloud.env, variable))
        fault(["env", variable], "is also in secrets. Keep one of them.");
    }
    const folders = Object.keys(cloud.secret_files).map((path) => path.replace(/\/[^/]+$/, ""));
    const shared = folders.find((folder, index) => folders.indexOf(folder) !== index);
    if (shared)
      fault(["secret_files"], `has two files in ${shared}. Cloud Run mounts one secret in each folder.`);
  });

export type CloudConfig = z.output<typeof cloudSchema>;

/** sunup's own BigQuery dataset, whose name can't hold a hyphen. */
export function ownDataset({ name }: Pick<CloudConfig, "name">): string {
  return name.replaceAll("-", "_");
}
