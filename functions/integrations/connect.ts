import type { GithubConfig } from "../config/integrations/github.ts";
import type { HightouchConfig } from "../config/integrations/hightouch.ts";
import type { Env } from "../lib/env.ts";
import { PermanentError } from "../lib/errors.ts";
import { type Github, githubClient } from "./github.ts";
import { type Hightouch, hightouchClient } from "./hightouch.ts";
import type { RetryOptions } from "./http.ts";

export const HIGHTOUCH_NOT_CONFIGURED = "Hightouch is not configured";

function secret(env: Env, variable: string, section: string): string {
  const value = env[variable]?.trim();
  if (!value) throw new PermanentError(`sunup.yml has a ${section} section, but $${variable} is not set.`);
  return value;
}

export function connectHightouch(env: Env, config: HightouchConfig, retryOptions?: RetryOptions): Hightouch {
  return hightouchClient(config.url, secret(env, "HIGHTOUCH_API_KEY", "hightouch"), retryOptions);
}

export function connectGithub(env: Env, config: GithubConfig, retryOptions?: RetryOptions): Github {
  return githubClient(config, secret(env, "GITHUB_TOKEN", "github"), retryOptions);
}
