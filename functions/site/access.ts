// Who is asking, and whether they may.
import type { HonoRequest } from "hono";
import { HTTPException } from "hono/http-exception";
import { errors, type JWTVerifyGetKey, jwtVerify } from "jose";
import { configOf } from "../config/release.ts";
import type { Platform } from "../ports/platform.ts";

export interface Visitor {
  name: string;
  mayAct: boolean;
}

/** Throws an HTTPException for a request that may not even look. */
export type Identify = (request: HonoRequest) => Promise<Visitor>;

export const IAP_KEYS_URL = "https://www.gstatic.com/iap/verify/public_key-jwk";
const IAP_ISSUER = "https://cloud.google.com/iap";
const SKEW_SECONDS = 30;

/** IAP decides who may look. Its signature is checked all the same, in case it is ever switched off. */
export function behindIap(platform: Platform, audience: string, keys: JWTVerifyGetKey): Identify {
  return async (request) => {
    const refusal = new HTTPException(401, { message: "This request has no valid sign-in from IAP." });
    const { payload } = await jwtVerify(request.header("x-goog-iap-jwt-assertion") ?? "", keys, {
      audience,
      issuer: IAP_ISSUER,
      algorithms: ["ES256"],
      requiredClaims: ["exp", "email"],
      maxTokenAge: 600 + SKEW_SECONDS,
      clockTolerance: SKEW_SECONDS,
      currentDate: new Date(platform.clock.nowMs()),
    }).catch((error) => {
      throw error instanceof errors.JOSEError && !(error instanceof errors.JWKSTimeout) ? refusal : error;
    });
    const name = String(payload.email).toLowerCase();
    const operators = configOf(await platform.currentRelease()).site?.operators ?? [];
    return { name, mayAct: operators.includes(name) };
  };
}

/** Another site can point its own name at 127.0.0.1, so the name is checked too. */
export function onLoopback(name: string): Identify {
  return async (request) => {
    if (/^(localhost|127\.0\.0\.1)(:\d+)?$/i.test(request.header("host") ?? ""))
      return { name, mayAct: true };
    throw new HTTPException(403, { message: "Open this site as localhost or 127.0.0.1." });
  };
}

export function requireRightToAct(request: HonoRequest, visitor: Visitor): void {
  const [site, origin = ""] = [request.header("sec-fetch-site"), request.header("origin")];
  const isOurs = site
    ? site === "same-origin"
    : URL.canParse(origin) && new URL(origin).host === request.header("host");
  if (!isOurs) throw new HTTPException(403, { message: "Actions must come from this site's own pages." });
  if (!visitor.mayAct)
    throw new HTTPException(403, { message: `${visitor.name} may look, but is not under site.operators.` });
}
