import * as z from "zod";
import { releaseSchema } from "../config/release.ts";
import { PermanentError } from "../lib/errors.ts";
import type { Store } from "../ports/store.ts";
import { CURRENT_RELEASE_KEY } from "./environment.ts";

const storedRelease = z.object({ version: z.literal(1), ...releaseSchema.shape });

/** What deploy writes at CURRENT_RELEASE_KEY. Functions read it, so a change to the project alone leaves them be. */
export type StoredRelease = z.infer<typeof storedRelease>;

export async function readCurrentRelease(store: Store): Promise<StoredRelease> {
  const place = store.locate(CURRENT_RELEASE_KEY);
  const stored = await store.read(CURRENT_RELEASE_KEY);
  if (!stored) throw new PermanentError(`There is no release at ${place}. Run \`sunup deploy\`.`);
  try {
    return storedRelease.parse(JSON.parse(stored.text));
  } catch (cause) {
    throw new PermanentError(`${place} is not a release that this sunup can read. Run \`sunup deploy\`.`, {
      cause,
    });
  }
}
