// A `gcloud` executable for tests, with a project's resources behind it. Like the real one it refuses to create
// twice, to change what is absent, to use an API that is off, and to read a file that isn't there. As in a new
// project, no API is on and no service agent exists, and with `iamDelayMs` a change to IAM takes effect late.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serveOnLoopback } from "../support/servers.ts";

const GROUPS = {
  "iam service-accounts": "iam",
  "storage buckets": "storage",
  "pubsub topics": "pubsub",
  "pubsub subscriptions": "pubsub",
  "artifacts repositories": "artifactregistry",
  "artifacts docker images": "artifactregistry",
  "run jobs": "run",
  "run services": "run",
  "scheduler jobs": "cloudscheduler",
  "iap web": "iap",
  functions: "cloudfunctions",
  workflows: "workflows",
  secrets: "secretmanager",
  projects: "cloudresourcemanager",
};
type Group = keyof typeof GROUPS;

/** Some of each role's permissions. */
const ROLES = {
  "artifactregistry.writer": /^artifactregistry\.repositories\.(up|down)loadArtifacts$/,
  "bigquery.dataEditor": /^bigquery\.(tables\.(create|updateData|getData|list)|datasets\.create)$/,
  "bigquery.dataOwner": /^bigquery\.(tables|datasets)\./,
  "bigquery.dataViewer": /^bigquery\.tables\.(getData|list)$/,
  "bigquery.jobUser": /^bigquery\.jobs\.create$/,
  "bigquery.metadataViewer": /^bigquery\.tables\.list$/,
  "bigquery.resourceViewer": /^bigquery\.jobs\.listAll$/,
  "bigquery.user": /^bigquery\.(jobs\.create|datasets\.create|tables\.list)$/,
  "logging.logWriter": /^logging\.logEntries\.create$/,
  "pubsub.publisher": /^pubsub\.topics\.publish$/,
  "run.invoker": /^run\.(routes\.invoke|jobs\.run)$/,
  "run.jobsExecutorWithOverrides": /^run\.(jobs\.run(WithOverrides)?|executions\.cancel)$/,
  "run.viewer": /^run\.\w+\.(get|list)$/,
  "secretmanager.secretAccessor": /^secretmanager\.versions\.access$/,
  "storage.admin": /^storage\./,
  "storage.objectUser": /^storage\.objects\.(create|delete|get|list)$/,
  "storage.objectViewer": /^storage\.objects\.(get|list)$/,
  "workflows.invoker": /^workflows\.executions\./,
  "workflows.viewer": /^workflows\.executions\.(get|list)$/,
};

const agentEmail = (service: string) => `service-4711@gcp-sa-${service}.iam.gserviceaccount.com`;

const refuse = (message: string): never => {
  throw new Error(message);
};

export class FakeProject {
  readonly id = "acme-data";
  readonly apis = new Set<string>();
  readonly agents = new Set<string>();
  /** "ACCOUNT PERMISSION", as a deny policy would. */
  readonly denied = new Set<string>();
  iamDelayMs = 0;
  nowMs = () => 0;
  private readonly changedAtMs = new Map<string, number>();
  readonly resources = Object.fromEntries(Object.keys(GROUPS).map((group) => [group, new Map()])) as Record<
    Group,
    Map<string, Record<string, string>>
  >;
  readonly objects = new Map<string, { text: string; generation: number }>();
  /** "GROUP TARGET MEMBER ROLE" */
  readonly bindings = new Set<string>();
  readonly calls: string[][] = [];
  activeRunStarts: string[] = [];
  workflowResult = "{}";
  /** Runs before each command, and may wait or throw. */
  before: (line: string) => unknown = () => {};

  constructor() {
    this.resources.projects.set(this.id, {});
  }

  async run(args: string[], cwd: string, input: string): Promise<string> {
    this.calls.push(args);
    await this.before(args.join(" "));
    const pairs = args
      .filter((arg) => arg.startsWith("--"))
      .map((arg) => /^--([^=]+)=?(.*)$/s.exec(arg).slice(1));
    const flags = Object.fromEntries(pairs);
    if (flags.project !== this.id) refuse("PERMISSION_DENIED: no such project");
    if (/__[A-Z_]+__/.test(args.join(" "))) refuse("INVALID_ARGUMENT: a placeholder was left in");
    for (const flag of ["source", "config", "lifecycle-file"]) {
      if (flags[flag] && !existsSync(join(cwd, flags[flag]))) refuse(`Unable to read file ${flags[flag]}`);
    }
    if (flags["service-account"])
      this.find("iam service-accounts", flags["service-account"].split("/").at(-1));
    for (const flag of ["topic", "trigger-topic", "dead-letter-topic"])
      if (flags[flag]) this.find("pubsub topics", flags[flag].split("/").at(-1));
    if (flags.image) this.find("artifacts docker images", flags.image.split(":").at(-1));
    for (const [, secret] of (flags["set-secrets"] ?? "").matchAll(/=([\w-]+):latest/g)) {
      const access = `secrets ${secret} serviceAccount:${flags["service-account"]} roles/secretmanager.secretAccessor`;
      if (!this.isInEffect(access)) refuse(`Permission denied on secret: ${secret}`);
    }
    this.checkBuildersAndAgents(args.join(" "), flags);
    const words = args.filter((arg) => !arg.startsWith("--") && arg !== "beta");
    return this.special(words, flags, cwd, input) ?? this.ordinary(words, flags);
  }

  private isInEffect(binding: string): boolean {
    return (
      this.bindings.has(binding) &&
      this.nowMs() >= (this.changedAtMs.get(binding) ?? -Infinity) + this.iamDelayMs
    );
  }

  /** Whether the account could use a role on the project by now. */
  mayUse(email: string, role: string): boolean {
    return this.isInEffect(`projects ${this.id} serviceAccount:${email} roles/${role}`);
  }

  private checkBuildersAndAgents(line: string, flags): void {
    const agentWorks = (service) => this.mayUse(agentEmail(service), `${service}.serviceAgent`);
    const builder = (flags["build-service-account"] ?? flags["service-account"])?.split("/").at(-1);
    if (line.startsWith("builds submit") && !this.mayUse(builder, "logging.logWriter"))
      refuse("PERMISSION_DENIED: The caller does not have permission");
    if (line.startsWith("functions deploy")) {
      if (!this.mayUse(builder, "storage.objectViewer"))
        refuse("Build failed: Access to bucket gcf-v2-sources-4711-us-central1 denied.");
      if (!this.mayUse(builder, "artifactregistry.writer"))
        refuse('Build failed: Permission "artifactregistry.repositories.uploadArtifacts" denied.');
      if (flags["trigger-topic"] && !agentWorks("eventarc"))
        refuse("Permission denied while using the Eventarc Service Agent.");
    }
    if (line.startsWith("workflows deploy") && !agentWorks("workflows"))
      refuse("FAILED_PRECONDITION: Workflows service agent does not exist");
  }

  /** As Policy Troubleshooter answers: from the resource's own policy and its project's. */
  private troubleshoot(resource: string, flags): string {
    const [, service, kind, name] =
      /^\/\/(\w+)\.googleapis\.com\/(?:.*\/)?(\w+)\/([^/]+)$/.exec(resource) ?? refuse("INVALID_ARGUMENT");
    const group = Object.keys(GROUPS).find(
      (each) => GROUPS[each] === service && each.endsWith(kind),
    ) as Group;
    if (!this.resources[group].has(name)) return "UNKNOWN_INFO";
    const email = flags["principal-email"];
    const holds = Object.keys(ROLES)
      .filter((role) => ROLES[role].test(flags.permission))
      .some(
        (role) =>
          this.mayUse(email, role) ||
          this.isInEffect(`${group} ${name} serviceAccount:${email} roles/${role}`),
      );
    return holds && !this.denied.has(`${email} ${flags.permission}`) ? "CAN_ACCESS" : "CANNOT_ACCESS";
  }

  private requireApi(service: string): true {
    return this.apis.has(`${service}.googleapis.com`) || refuse(`SERVICE_DISABLED: ${service}`);
  }

  private find(group: Group, name: string) {
    return this.resources[group].get(name) ?? refuse(`NOT_FOUND: ${group} ${name}`);
  }

  private special(words: string[], flags, cwd: string, input: string): string | undefined {
    const is = (start: string) => words.join(" ").startsWith(start);
    const last = words.at(-1);
    const object = () => this.objects.get(last) ?? refuse(`${last} not found: 404`);
    if (is("projects describe")) return this.requireApi("cloudresourcemanager") && "4711\n";
    if (is("policy-intelligence troubleshoot-policy iam"))
      return this.requireApi("policytroubleshooter") && `${this.troubleshoot(last, flags)}\n`;
    if (is("services list")) return [...this.apis].join("\n");
    if (is("secrets versions describe")) return this.find("secrets", flags.secret).state ?? "ENABLED";
    if (flags.filter === "state=PAUSED")
      return [...this.resources["scheduler jobs"]]
        .flatMap(([name, job]) => (job.state === "PAUSED" ? name : []))
        .join("\n");
    if (is("storage objects describe")) return `${object().generation}\n`;
    if (is("storage cat")) return object().text;
    if (is("workflows executions list"))
      return this.find("workflows", last) && this.activeRunStarts.join("\n");
    if (is("workflows run"))
      return (
        this.find("workflows", last) && JSON.stringify({ state: "SUCCEEDED", result: this.workflowResult })
      );
    if (is("functions describe"))
      return this.find("functions", last) && `projects/${this.id}/triggers/${last}\n`;
    if (is("eventarc triggers describe")) return `eventarc-${last.split("/").at(-1)}\n`;
    if (is("services enable")) for (const api of words.slice(2)) this.apis.add(api);
    else if (is("storage rm")) this.ordinary(["storage", "buckets", "delete", last], flags);
    else if (is("run deploy")) this.ordinary(["run", "services", "deploy", last], flags);
    else if (is("storage cp")) {
      this.find("storage buckets", last.split("/")[2]);
      const generation = this.objects.get(last)?.generation ?? 0;
      if (Number(flags["if-generation-match"] ?? generation) !== generation)
        refuse("HTTPError 412: precondition failed");
      this.objects.set(last, {
        text: words[2] === "-" ? input : readFileSync(join(cwd, words[2]), "utf8"),
        generation: generation + 1,
      });
    } else if (is("builds submit")) {
      readFileSync(join(cwd, last, "Dockerfile"));
      const [image] = JSON.parse(readFileSync(join(cwd, flags.config), "utf8")).images;
      this.find("artifacts repositories", image.split("/")[2]);
      this.resources["artifacts docker images"].set(image.split(":").at(-1), flags);
    } else if (is("services identity create")) {
      const [service] = flags.service.split(".");
      this.requireApi(service);
      this.agents.add(agentEmail(service));
    } else return undefined;
    return "";
  }

  private ordinary(words: string[], flags): string {
    const group = (Object.keys(GROUPS).find((start) => words.join(" ").startsWith(`${start} `)) ??
      refuse(`Invalid choice: ${words}`)) as Group;
    this.requireApi(GROUPS[group]);
    const all = this.resources[group];
    const verb = words[group.split(" ").length];
    const given = flags.service ?? words.at(-1).replace(/^gs:\/\/|^.*\/release:/, "");
    const name =
      group === "iam service-accounts" && verb === "create"
        ? `${given}@${this.id}.iam.gserviceaccount.com`
        : given;
    if (verb === "list") {
      if (group === "artifacts docker images") this.find("artifacts repositories", name.split("/").at(-1));
      return [...all.keys()]
        .map((each) => (group.startsWith("pubsub") ? `projects/${this.id}/x/${each}` : each))
        .join("\n");
    }
    if (verb === "create" && all.has(name)) refuse(`ALREADY_EXISTS: ${name}`);
    if (verb === "create" || verb === "deploy") {
      all.set(name, flags);
      if (group === "functions") this.resources["run services"].set(name, {});
      if (flags["trigger-topic"]) this.resources["pubsub subscriptions"].set(`eventarc-${name}`, {});
      return "";
    }
    const found = this.find(group === "iap web" ? "run services" : group, name);
    const binding = `${group} ${name} ${flags.member} ${flags.role}`;
    if (verb === "update") Object.assign(found, flags);
    else if (verb === "delete") this.delete(group, name);
    else if (verb === "remove-iam-policy-binding")
      this.bindings.delete(binding) || refuse("Policy binding not found!");
    else if (verb === "add-iam-policy-binding") {
      if (flags.member.includes(`@${this.id}.iam`))
        this.find("iam service-accounts", flags.member.split(":")[1]);
      const email = flags.member.split(":")[1];
      if (email.includes("@gcp-sa-") && !this.agents.has(email))
        refuse(`INVALID_ARGUMENT: Service account ${email} does not exist.`);
      if (!this.bindings.has(binding)) this.changedAtMs.set(binding, this.nowMs());
      this.bindings.add(binding);
    } else refuse(`Invalid choice: ${verb}`);
    return "";
  }

  delete(group: Group, name: string): void {
    this.resources[group].delete(name);
    for (const binding of this.bindings)
      if (binding.startsWith(`${group} ${name} `)) this.bindings.delete(binding);
    if (group === "artifacts repositories") this.resources["artifacts docker images"].clear();
    if (group === "run services") this.delete("iap web", name);
    if (group === "functions") {
      this.delete("run services", name);
      this.delete("pubsub subscriptions", `eventarc-${name}`);
    }
  }
}

/** Writes `folder/gcloud`. It is a shell script that hands its arguments over, since Node starts too slowly. */
export async function installFakeGcloud(project: FakeProject, folder: string) {
  const server = await serveOnLoopback(async (request, response) => {
    const [cwd, ...args] = Buffer.concat(await request.toArray())
      .toString()
      .split("\0");
    const input = args.pop();
    response.end(
      await project.run(args, cwd, input).then(
        (output) => `0\n${output}`,
        (error) => `1\nERROR: (gcloud) ${error.message}`,
      ),
    );
  });
  const script = `#!/bin/sh
{ printf '%s\\0' "$PWD" "$@"; cat; } | curl --silent --noproxy '*' --data-binary @- ${server.endpoint} | {
  read -r status
  if [ "$status" = 0 ]; then cat; else cat >&2; exit 1; fi
}
`;
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "gcloud"), script, { mode: 0o755 });
  return server;
}
