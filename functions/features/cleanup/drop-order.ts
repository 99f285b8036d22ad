// PostgreSQL won't drop a table before the views on it, and a clean-up drops all of them side by side.
import { WarehouseError } from "../../ports/warehouse.ts";

type Drop = () => Promise<void>;

/** A drop that something stands in the way of is tried again after the others, for as long as any of those succeed. */
export function retryingAfterOthers(): (drop: Drop) => Promise<void> {
  let running = 0;
  let anySucceeded = false;
  const waiting: ((again: boolean) => void)[] = [];
  const attempt = async (drop: Drop): Promise<void> => {
    let blocked: { error: WarehouseError; again: Promise<boolean> };
    running++;
    try {
      await drop();
      anySucceeded = true;
      return;
    } catch (error) {
      if (!(error instanceof WarehouseError) || error.fault !== "busy") throw error;
      blocked = { error, again: new Promise((resolve) => waiting.push(resolve)) };
    } finally {
      if (--running === 0) {
        for (const resolve of waiting.splice(0)) resolve(anySucceeded);
        anySucceeded = false;
      }
    }
    if (!(await blocked.again)) throw blocked.error;
    return attempt(drop);
  };
  return attempt;
}
