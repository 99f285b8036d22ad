// A task that goes on after its command has replied. Its record in the store is how anyone follows it.
import * as z from "zod";
import { type Release, releaseSchema } from "../config/release.ts";
import { messageOf } from "../lib/errors.ts";
import { redactor } from "../lib/secrets.ts";
import { isoTime } from "../ports/clock.ts";
import type { Platform } from "../ports/platform.ts";
import { MODES } from "../runs/record.ts";
import { type Format, readDocument, updateDocument } from "../store/documents.ts";
import { noteTaskEvent, TASK_ID, type TaskRequest } from "./events.ts";

/** How long a task may take to pass from one process to the next, and a function to finish it. */
const HANDOVER_MS = 15 * 60_000;

export const taskShape = {
  id: z.string(),
  name: z.string(),
  by: z.string(),
  mode: z.enum(MODES),
  requested_at: z.string(),
  run_date: z.string(),
  scheduled_at: z.string(),
  release: releaseSchema,
  status: z.enum(["running", "succeeded", "failed", "blocked", "cancelled"]),
  detail: z.string(),
  ended_at: z.string().nullable(),
  /** While a job has it, it lasts as long as that job. Otherwise it lasts until the deadline. */
  handle: z.string().nullable(),
  deadline: z.string(),
  /** A job has begun it, so no other may. */
  claimed: z.boolean(),
};

export type Task = z.output<z.ZodObject<typeof taskShape>>;
export type TaskOutcome<T extends Task> = Pick<Task, "status" | "detail"> & Partial<T>;

export const deadlineAfter = (nowMs: number): string => isoTime(nowMs + HANDOVER_MS);

export function newTask(request: TaskRequest, release: Release, nowMs: number): Task {
  const open = { status: "running", detail: "It is starting.", ended_at: null } as const;
  return { ...request, release, ...open, handle: null, deadline: deadlineAfter(nowMs), claimed: false };
}

/** A job's name can't start with `_`, so this is no run's folder. */
export const taskFolder = ({ name, id }: Pick<Task, "name" | "id">): string => `artifacts/_${name}/${id}/`;

/** The records of one kind of task. */
export class Tasks<T extends Task> {
  constructor(
    readonly platform: Platform,
    readonly name: string,
    readonly format: Format<T>,
    /** What its events say besides who requested it. */
    readonly metadataOf: (task: T) => Record<string, unknown>,
  ) {}

  #key(id: string): string {
    return `tasks/${this.name}/${id}.json`;
  }

  /** Newest first. */
  async ids(): Promise<string[]> {
    const keys = await this.platform.store.list(`tasks/${this.name}/`);
    return keys.map((key) => key.replace(/^.*\/|\.json$/g, "")).reverse();
  }

  /** False when an earlier delivery of the request has made it. */
  async create(task: T): Promise<boolean> {
    let isNew = false;
    await updateDocument(this.platform.store, this.#key(task.id), this.format, (current) => {
      isNew = !current;
      return current ? undefined : task;
    });
    return isNew;
  }

  /** Applies what `change` returns, and gives the task. Undefined when it returned nothing. */
  async update(id: string, change: (task: T) => Partial<T> | undefined): Promise<T | undefined> {
    let next: T | undefined;
    await updateDocument(this.platform.store, this.#key(id), this.format, (current) => {
      const changes = current && change(current);
      next = current && changes && { ...current, ...changes };
      return next;
    });
    return next;
  }

  /** One whose process has died is closed as failed. */
  async read(id: string): Promise<T | undefined> {
    const { store, jobs, clock } = this.platform;
    const task = TASK_ID.test(id) ? await readDocument(store, this.#key(id), this.format) : undefined;
    if (task?.status !== "running") return task;
    const isLost = task.handle
      ? (await jobs.liveness(task.handle)) === "ended"
      : isoTime(clock.nowMs()) > task.deadline;
    if (!isLost) return task;
    const detail = task.handle ? "Its job ended without a result." : "It was not taken up in time.";
    // The job may have ended in good order, or handed the task on, since the record was read.
    const ended = await this.end(
      id,
      { status: "failed", detail } as TaskOutcome<T>,
      ({ handle }) => handle === task.handle,
    );
    return ended ?? readDocument(store, this.#key(id), this.format);
  }

  /** The first ending stands. */
  async end(
    id: string,
    ending: TaskOutcome<T>,
    applies: (task: T) => boolean = () => true,
  ): Promise<T | undefined> {
    const ended_at = isoTime(this.platform.clock.nowMs());
    const detail = redactor(this.platform.env)(ending.detail);
    const task = await this.update(id, (current) =>
      current.status === "running" && applies(current) ? { ...ending, detail, ended_at } : undefined,
    );
    if (task) await this.note(task, "task.finished");
    return task;
  }

  note(task: T, type: "task.started" | "task.finished"): Promise<void> {
    const detail = type === "task.started" ? `Requested by ${task.by}` : task.detail;
    return noteTaskEvent(this.platform, task, {
      type,
      status: task.status,
      detail,
      metadata: this.metadataOf(task),
    });
  }

  /** A start that fails may have happened all the same. Its job then finds the task ended, and does nothing. */
  async startJob({ id, release }: T): Promise<void> {
    let handle: string;
    try {
      handle = await this.platform.jobs.start(release.job_name, { task: this.name, id });
    } catch (error) {
      const detail = `Its job could not be started: ${messageOf(error)}`;
      await this.end(id, { status: "failed", detail } as TaskOutcome<T>, ({ claimed }) => !claimed);
      return;
    }
    await this.update(id, ({ claimed }) => (claimed ? undefined : ({ handle } as Partial<T>)));
  }

  /** Undefined when the job has nothing to do. */
  claim(id: string, handle: string): Promise<T | undefined> {
    return this.update(id, ({ status, claimed }) =>
      status === "running" && !claimed
        ? ({ handle, claimed: true, detail: "It is running." } as Partial<T>)
        : undefined,
    );
  }
}
