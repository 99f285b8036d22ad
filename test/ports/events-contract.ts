import { randomUUID } from "node:crypto";
import { expect, test, vi } from "vitest";
import type { Bus, EventLog, EventRow } from "../../functions/ports/events.ts";

export function eventRow(fields: Partial<EventRow> = {}): EventRow {
  return {
    version: 1,
    event_id: randomUUID(),
    type: "step.finished",
    job: "nightly",
    run_date: "2026-01-31",
    scheduled_at: "2026-01-31T09:00:00.000Z",
    step: "build",
    attempt: 1,
    status: "succeeded",
    occurred_at: "2026-01-31T09:05:00.123Z",
    sequence: 1,
    duration_ms: null,
    metadata: {},
    ...fields,
  };
}

export function eventLogContract(open: () => EventLog) {
  test("gives back every field as it was appended", async () => {
    const metadata = { detail: `it's "late" \\ 🌅\n`, nodes: { planned: 60 }, list: [1.5, null, true] };
    const row = eventRow({ job: randomUUID(), duration_ms: 72_000_000, metadata });
    await open().append([row]);
    expect(await open().read({ job: row.job, runDate: row.run_date })).toEqual([row]);
  });

  test("reads each event of one job and date once, oldest first", async () => {
    const job = `it's ${randomUUID()}`;
    const first = eventRow({ job, sequence: 9, occurred_at: "2026-01-31T09:00:00.000Z" });
    const second = eventRow({ job, sequence: 2 });
    const third = eventRow({ job, sequence: 10 });
    const log = open();
    await log.append([third, second, eventRow(), eventRow({ job, run_date: "2026-02-01" })]);
    await log.append([]);
    await log.append([first, third]);
    expect(await log.read({ job, runDate: "2026-01-31" })).toEqual([first, second, third]);
    expect(await log.read({ job, runDate: "2026-01-30" })).toEqual([]);
  });
}

export interface BusSubject {
  bus: Bus;
  /** All that subscribers have received so far. */
  events(): Promise<unknown[]>;
}

export function busContract(open: () => BusSubject) {
  const eventually = (check: () => Promise<void>) => vi.waitFor(check, { timeout: 60_000 });

  test("delivers each event as a message of its own", async () => {
    const { bus, events } = open();
    const rows = [eventRow({ metadata: { detail: "żółć" } }), eventRow({ type: "run.finished" })];
    await bus.publishEvents([]);
    await bus.publishEvents(rows);
    await eventually(async () => expect(await events()).toEqual(expect.arrayContaining(rows)));
  });
}
