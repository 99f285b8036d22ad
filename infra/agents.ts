// Google's own accounts, which a new project may not have until it asks for them.
import type { CloudLocation } from "../functions/gcp/environment.ts";
import { grantCommand } from "./grants.ts";
import { keyOf, PROJECT_NUMBER, type Resource } from "./resource.ts";

const SERVICES = ["pubsub", "eventarc", "workflows"] as const;

type AgentService = (typeof SERVICES)[number];

export function agentMember(service: AgentService | "iap"): string {
  return `serviceAccount:service-${PROJECT_NUMBER}@gcp-sa-${service}.iam.gserviceaccount.com`;
}

export const agentKey = (service: AgentService): string => keyOf({ kind: "agent", name: service });

export function createAgentCommand(service: AgentService | "iap"): string[] {
  return ["beta", "services", "identity", "create", `--service=${service}.googleapis.com`];
}

/** An agent that is made on request gets no role by itself. The role serves the whole project, so it is never taken back. */
export function agentResources(cloud: CloudLocation): Resource[] {
  return SERVICES.map((service) => {
    const member = agentMember(service);
    const role = { on: "project", target: cloud.project, member, role: `${service}.serviceAgent` } as const;
    return {
      kind: "agent",
      name: service,
      configure: [{ command: createAgentCommand(service) }, { command: grantCommand("add", role, cloud) }],
    };
  });
}
