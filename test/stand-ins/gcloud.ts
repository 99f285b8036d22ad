// A `gcloud` executable for tests, with a project's resources behind it. Like the real one it refuses to create
// twice, to change what is absent, to use an API that is off, and to read a file that isn't there.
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

const refuse = (message: string): never => {
  throw new Error(message);
};

export class FakeProject {
  readonly id = "acme-data";
  readonly apis = new Set(["cloudresourcemanager.googleapis.com"]);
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
      if (!this.bindings.has(access)) refuse(`PERMISSION_DENIED on secret ${secret}`);
    }
    const words = args.filter((arg) => !arg.startsWith("--") && arg !== "beta");
    return this.special(words, flags, cwd, input) ?? this.ordinary(words, flags);
  }

  private find(group: Group, name: string) {
    return this.resources[group].get(name) ?? refuse(`NOT_FOUND: ${group} ${name}`);
  }

  private special(words: string[], flags, cwd: string, input: string): string | undefined {
    const is = (start: string) => words.join(" ").startsWith(start);
    const last = words.at(-1);
    const object = () => this.objects.get(last) ?? refuse(`${last} not found: 404`);
    if (is("projects describe")) return "4711\n";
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
    } else if (!is("services identity create")) return undefined;
    return "";
  }

  private ordinary(words: string[], flags): string {
    const group = (Object.keys(GROUPS).find((start) => words.join(" ").startsWith(`${start} `)) ??
      refuse(`Invalid choice: ${words}`)) as Group;
    if (!this.apis.has(`${GROUPS[group]}.googleapis.com`)) refuse(`SERVICE_DISABLED: ${GROUPS[group]}`);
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
