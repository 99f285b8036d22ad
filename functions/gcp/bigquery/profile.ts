// Reaches BigQuery where, and as whom, a dbt-bigquery profile does.
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { AuthClient } from "google-auth-library";
import { describeTarget, isMapping, type Profile, profileField, profileText } from "../../dbt/profile.ts";
import { UsageError } from "../../lib/errors.ts";
import { suggestion } from "../../lib/text.ts";
import type { BigQuerySettings } from "./warehouse.ts";

/** Drive is for tables that read a Google Sheet. */
const DEFAULT_SCOPES = ["bigquery", "cloud-platform", "drive", "userinfo.email"].map(
  (scope) => `https://www.googleapis.com/auth/${scope}`,
);

interface Login {
  auth: typeof import("google-auth-library");
  profile: Profile;
  projectDir: string;
  scopes: string[];
}

const METHODS: Record<string, (login: Login) => Promise<AuthClient>> = {
  oauth: ({ auth, scopes }) => new auth.GoogleAuth({ scopes }).getClient(),

  async "oauth-secrets"({ auth, profile }) {
    const refreshToken = profileText(profile, "refresh_token");
    const client = new auth.OAuth2Client(
      refreshToken
        ? {
            clientId: required(profile, "client_id"),
            clientSecret: required(profile, "client_secret"),
            endpoints: { oauth2TokenUrl: required(profile, "token_uri") },
          }
        : {},
    );
    client.setCredentials(
      refreshToken ? { refresh_token: refreshToken } : { access_token: required(profile, "token") },
    );
    return client;
  },

  async "service-account"(login) {
    const path = resolve(login.projectDir, required(login.profile, "keyfile"));
    // The path isn't repeated: a common slip is to put the key itself there.
    const key = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
      throw new UsageError(`${describeTarget(login.profile)}: cannot read keyfile (${error.code}).`);
    });
    return serviceAccount(login, "keyfile", key);
  },

  async "service-account-json"(login) {
    const key = profileField(login.profile, "keyfile_json");
    const isBase64 = typeof key === "string" && !key.includes("{");
    return serviceAccount(login, "keyfile_json", isBase64 ? Buffer.from(key, "base64").toString() : key);
  },

  async "external-oauth-wif"({ auth, profile, scopes }) {
    const endpoint = profileField(profile, "token_endpoint");
    if (!isMapping(endpoint) || !endpoint.request_url || !endpoint.request_data) {
      throw new UsageError(
        `${describeTarget(profile)} needs token_endpoint, with request_url and request_data.`,
      );
    }
    const getSubjectToken = async (): Promise<string> => {
      const { default: ky } = await import("ky");
      const body = new URLSearchParams(String(endpoint.request_data));
      return (await ky.post(String(endpoint.request_url), { body }).json<{ access_token: string }>())
        .access_token;
    };
    return new auth.IdentityPoolClient({
      audience: required(profile, "workload_pool_provider_path"),
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      subject_token_supplier: { getSubjectToken },
      service_account_impersonation_url: profileText(profile, "service_account_impersonation_url"),
      scopes,
    });
  },
};

/** Credentials are read at the first request, so a command that asks BigQuery nothing needs none. */
export async function bigQuerySettings(
  profile: Profile,
  projectDir: string,
): Promise<Omit<BigQuerySettings, "maxBytesPerPoll">> {
  const project = profileText(profile, "project", "database") ?? (await defaultProject(profile));
  return {
    project,
    dataset: profileText(profile, "dataset", "schema"),
    location: profileText(profile, "location"),
    clientOptions: async () => ({
      projectId: profileText(profile, "execution_project") ?? project,
      apiEndpoint: profileText(profile, "api_endpoint"),
      authClient: await profileCredentials(profile, projectDir),
    }),
  };
}

export async function profileCredentials(profile: Profile, projectDir: string): Promise<AuthClient> {
  const method = required(profile, "method");
  const logIn = Object.hasOwn(METHODS, method) ? METHODS[method] : undefined;
  if (!logIn) {
    const methods = Object.keys(METHODS);
    throw new UsageError(
      `${describeTarget(profile)} has the method "${method}". Accepted: ${methods.join(", ")}.${suggestion(method, methods, 3)}`,
    );
  }
  const auth = await import("google-auth-library");
  const given = profileField(profile, "scopes");
  const scopes = Array.isArray(given) ? given.map(String) : DEFAULT_SCOPES;
  const sourceClient = await logIn({ auth, profile, projectDir, scopes });
  const targetPrincipal = profileText(profile, "impersonate_service_account");
  const client = targetPrincipal
    ? new auth.Impersonated({ sourceClient, targetPrincipal, targetScopes: scopes })
    : sourceClient;
  client.quotaProjectId = profileText(profile, "quota_project") ?? client.quotaProjectId;
  return client;
}

function required(profile: Profile, field: string): string {
  const value = profileText(profile, field);
  if (!value) throw new UsageError(`${describeTarget(profile)} has no ${field}.`);
  return value;
}

function serviceAccount({ auth, profile, scopes }: Login, field: string, key: unknown): AuthClient {
  let parsed = key;
  try {
    if (typeof key === "string") parsed = JSON.parse(key);
  } catch {
    // The parser's message quotes the key, so the one below stands in for it.
  }
  if (!isMapping(parsed) || !parsed.client_email || !parsed.private_key) {
    throw new UsageError(
      `${describeTarget(profile)}: ${field} is not a service account's JSON key, with client_email and private_key.`,
    );
  }
  const privateKey = String(parsed.private_key).replaceAll("\\n", "\n");
  return new auth.JWT({ email: String(parsed.client_email), key: privateKey, scopes });
}

async function defaultProject(profile: Profile): Promise<string> {
  const { GoogleAuth } = await import("google-auth-library");
  return new GoogleAuth().getProjectId().catch(() => {
    throw new UsageError(
      `${describeTarget(profile)} has no project, and Google's tools name no default one.`,
    );
  });
}
