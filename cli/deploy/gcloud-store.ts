// The pipeline's bucket through gcloud, so that a deploy needs no credentials but gcloud's own.
import { type Store, StoreConflictError } from "../../functions/ports/store.ts";
import { type Gcloud, GcloudError, isNotFound } from "./gcloud.ts";

/** Only for documents: it reads and writes text, and refuses the rest. */
export function gcloudStore(gcloud: Gcloud, bucket: string): Store {
  const unsupported = (): Promise<never> =>
    Promise.reject(new Error("Through gcloud, the store only reads and writes text."));
  const locate = (key: string): string => `gs://${bucket}/${key}`;
  return {
    locate,
    list: unsupported,
    folders: unsupported,
    upload: unsupported,
    download: unsupported,
    copy: unsupported,
    removeAll: unsupported,
    async read(key) {
      try {
        // The generation comes first: were the object replaced in between, a write would fail rather than lose it.
        const generation = await gcloud([
          "storage",
          "objects",
          "describe",
          locate(key),
          "--format=value(generation)",
        ]);
        return { generation: generation.trim(), text: await gcloud(["storage", "cat", locate(key)]) };
      } catch (error) {
        if (isNotFound(error)) return undefined;
        throw error;
      }
    },
    async write(key, input, condition) {
      const precondition = condition ? [`--if-generation-match=${condition.ifGeneration ?? 0}`] : [];
      try {
        await gcloud(["storage", "cp", "-", locate(key), ...precondition], { input });
      } catch (error) {
        throw error instanceof GcloudError && /\b412\b|pre-?condition/i.test(error.reason)
          ? new StoreConflictError(key)
          : error;
      }
    },
  };
}
