// Asks Google what each of the pipeline's accounts can really do.
import pLimit from "p-limit";
import { messageOf } from "../../../functions/lib/errors.ts";
import { count, listSome, shellLine } from "../../../functions/lib/text.ts";
import { type Grant, grantCommand } from "../../../infra/grants.ts";
import { accessQuestion, NEEDED_PERMISSIONS } from "../../../infra/permissions.ts";
import { withPlaceholders } from "../../deploy/apply.ts";
import { fullCommand } from "../../deploy/gcloud.ts";
import { makePlan } from "../../deploy/plan.ts";
import { deployProject } from "../../deploy/project.ts";
import { lookUpPlaceholders } from "../../deploy/session.ts";
import type { Check, Verdict } from "./check.ts";
import { resourcesCheck, sessionOf } from "./cloud.ts";

interface AccessAnswer {
  grant: Grant;
  permission: string;
  state: string;
}

const describe = ({ grant, permission }: AccessAnswer): string =>
  `${grant.member.replace("serviceAccount:", "")} lacks ${permission} on ${grant.on} ${grant.target}`;

export const permissionsCheck: Check = {
  name: "permissions",
  needs: [resourcesCheck.name],
  fix: "Give yourself roles/iam.securityReviewer and roles/iam.denyReviewer, on the organization too if there is one.",
  async run(subject): Promise<Verdict> {
    const session = sessionOf(subject);
    const { gcloud, cloud } = session;
    const [plan, values] = await Promise.all([
      makePlan(deployProject(subject.project, subject.platform.env), null),
      lookUpPlaceholders(session),
    ]);
    const questions = plan.grants
      .map((grant) => ({ ...grant, member: withPlaceholders([grant.member], values).join() }))
      .flatMap((grant) =>
        (NEEDED_PERMISSIONS[grant.role] ?? []).map((permission) => ({ grant, permission })),
      );
    const answers = await pLimit(8).map(questions, async ({ grant, permission }): Promise<AccessAnswer> => {
      const asked = gcloud(withPlaceholders(accessQuestion(grant, permission, cloud), values));
      return { grant, permission, state: (await asked.catch(messageOf)).trim() };
    });

    const missing = answers.filter(({ state }) => state === "CANNOT_ACCESS");
    if (missing.length > 0) {
      const commands = missing.map(({ grant }) =>
        shellLine(fullCommand(grantCommand("add", grant, cloud), cloud.project)),
      );
      const fix = [...new Set(commands), "If the role is there already, a deny policy overrides it."].join(
        "\n",
      );
      return { status: "failed", detail: missing.map(describe).join("\n"), fix };
    }
    const unknown = answers.filter(({ state }) => state !== "CAN_ACCESS");
    if (unknown.length === 0)
      return { status: "ok", detail: `the accounts have all ${answers.length} that they need` };
    const names = listSome([...new Set(unknown.map(({ permission }) => permission))], 4);
    return {
      status: "warning",
      detail: `${count(unknown.length, "permission")} of ${answers.length} could not be tested (${names}): ${unknown[0]?.state}`,
      fix: permissionsCheck.fix,
    };
  },
};
