/** An error raised inside a workflow. `payload` is what an `except` block sees, as plain JSON. */
export class WorkflowError extends Error {
  readonly payload: unknown;
  /** The step that raised it, once known. */
  step?: string;

  constructor(payload: unknown) {
    const message =
      typeof payload === "string" ? payload : (payload as { message?: unknown } | null)?.message;
    super(typeof message === "string" ? message : JSON.stringify(payload));
    this.payload = payload;
  }

  static tagged(tag: string, message: string, extra: Record<string, unknown> = {}): WorkflowError {
    return new WorkflowError({ message, tags: [tag], ...extra });
  }
}

/** One of Google's hard limits was passed. No `except` block sees it. */
export class LimitError extends WorkflowError {
  constructor(message: string) {
    super({ message, tags: ["ResourceLimitError"] });
  }
}

/**
 * The workflow relies on something that Google rejects, doesn't document, or that we don't implement.
 * It can't be caught, so a handler never hides it from the tests.
 */
export class UnsupportedWorkflowError extends Error {
  #placed = false;

  /** Names the place once; the innermost step gets there first. */
  at(place: string): this {
    if (!this.#placed) this.message = `${place}: ${this.message}`;
    this.#placed = true;
    return this;
  }
}

export function isCatchable(error: unknown): error is WorkflowError {
  return error instanceof WorkflowError && !(error instanceof LimitError);
}

export function refuse(message: string): never {
  throw new UnsupportedWorkflowError(message);
}

export function raise(tag: string, message: string): never {
  throw WorkflowError.tagged(tag, message);
}
