// A channel that tells people something. A notice is plain data: only a channel's adapter knows its markup.

/** `info` is a passing remark, and `alert` asks someone to act. The others are the status of a run or step. */
export type NoticeSeverity =
  | "info"
  | "alert"
  | "running"
  | "waiting"
  | "succeeded"
  | "degraded"
  | "warning"
  | "skipped"
  | "failed"
  | "cancelled";

export type NoticeLink = { label: string; url: string };

/** Text is of any length and from any source, so a channel escapes it and cuts it to `maxLength`. */
export type NoticeSpan =
  | string
  | { text: string; maxLength: number }
  | { code: string; maxLength?: number }
  | { name: string; severity: NoticeSeverity }
  /** Owners as dbt names them. A channel mentions those that it knows. */
  | { mentions: string[] }
  | NoticeLink;

/** Several spans share a line, with spaces between them. An empty span or line is left out. */
export type NoticeLine = NoticeSpan | NoticeSpan[];

/** Shown in this order. */
export interface Notice {
  title: string;
  severity?: NoticeSeverity;
  /** Directly under the title. */
  lines?: NoticeLine[];
  paragraphs?: NoticeLine[][];
  /** An error, a diff or a command. */
  code?: string;
  links?: NoticeLink[];
}

/** JSON that only its channel reads, stored with the run. Without a `ref`, a post gets no reply or edit. */
export interface Receipt {
  ref?: unknown;
  /** What `resolve` needs of an alert's content. */
  blocks?: unknown;
}

export interface Placement {
  /** The `ref` of the post to reply to. */
  thread?: unknown;
  /** Shows a reply outside its thread too. */
  broadcast?: boolean;
  /** One of `ownerDestinations`, instead of the default. */
  destination?: string;
}

/** A call fails with a ServiceError, which says whether the notice may have arrived. */
export interface Notifier {
  /** Starts the stored id of each of its posts, so it never changes. */
  id: string;
  name: string;
  defaultDestination?: string;
  post(notice: Notice, placement?: Placement): Promise<Receipt & { destination: string }>;
  update?(ref: unknown, notice: Notice): Promise<void>;
  resolve?(alert: Receipt, recovery: Notice): Promise<void>;
  /** Where else these owners are alerted. */
  ownerDestinations?(owners: string[]): string[];
  /** Checks the credential in a dry run, without posting. Gives a warning, if there is one. */
  verify?(): Promise<string | undefined>;
}
