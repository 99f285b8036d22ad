export interface FailurePattern {
  class: "transient" | "permanent";
  reason: string;
  /** Looked for outside quotes. The pattern that matches earliest wins, then the one listed first. */
  says: RegExp;
  /** Must also occur after `says`, in quotes or not. */
  followedBy?: RegExp;
  maxAttempts?: number;
}

/** Any of the phrases as whole words, and not as a part of a path or a dotted name. */
function phrases(...sources: string[]): RegExp {
  return new RegExp(String.raw`(?<![\w/\\.-])(?:${sources.join("|")})(?![\w/\\]|\.\w)`, "im");
}

/** One of Google's reason codes, where the Python client or dbt 2 prints it. */
function reasonCode(codes: string): RegExp {
  return new RegExp(String.raw`\breason: (?:${codes})\b|, (?:${codes})$`, "m");
}

/** An error type or an exception's class, which stands before the status that it wraps. */
const WRAPPER = String.raw`(?:(?:[A-Z]\w{0,30} ){0,2}[\w.]{0,99}(?:Error|Exception|ERROR|Unavailable|Gateway|googleapi|Unknown): +|\[\w{1,30}\] |Error )`;
/** "503 rows have no customer" is a count. */
const NOT_A_COUNT = String.raw`(?=:|$| (?![a-z_]+s\b|(?:of|out|duplicate|null|missing|invalid)\b))`;

function transient(reason: string, says: RegExp, more: Partial<FailurePattern> = {}): FailurePattern {
  return { class: "transient", reason, says, ...more };
}

function permanent(reason: string, says: RegExp): FailurePattern {
  return { class: "permanent", reason, says };
}

const RATE_LIMIT = "the warehouse's rate limit was reached";
const BACKEND = "the warehouse had a passing fault of its own";
const UNAVAILABLE = "the service was unavailable";
const NO_TOKEN = phrases("Unable to generate access token");
const NETWORK = phrases(
  "Connection (?:aborted|reset by peer|refused|timed out|already closed)",
  "Connection(?:Reset|Aborted)Error(?=[:(])",
  "Remote end closed connection",
  "Read timed out",
  "Max retries exceeded with url",
  "EOF occurred in violation of protocol",
  "Temporary failure in name resolution",
  "SSL SYSCALL error: EOF detected",
  "SSL connection has been closed unexpectedly",
  "server closed the connection unexpectedly",
);

export const FAILURE_PATTERNS: readonly FailurePattern[] = [
  permanent("the code has an error", phrases("(?:Key|Name|Type|Attribute|Index)Error(?=[:(])")),

  transient(RATE_LIMIT, phrases("(?:Job )?exceeded rate limits", "429 Too Many Requests")),
  transient(RATE_LIMIT, reasonCode("rateLimitExceeded|jobRateLimitExceeded")),
  transient(RATE_LIMIT, phrases("Quota exceeded"), { followedBy: /max number of jobs that can be queued/i }),
  transient(RATE_LIMIT, phrases("Resources exceeded"), {
    followedBy: /Too many DML statements outstanding/i,
  }),
  transient(RATE_LIMIT, phrases("Too many DML statements outstanding")),
  transient(
    BACKEND,
    phrases(
      "Retrying (?:the job )?may solve the problem",
      "An internal error occurred and the request could not be completed",
      "The job encountered an internal error during execution",
      "Visibility check was unavailable",
    ),
  ),
  transient(BACKEND, reasonCode("backendError|internalError|badGateway|jobBackendError|jobInternalError")),
  transient(UNAVAILABLE, new RegExp(`^${WRAPPER}{0,5}(?<!KeyError: )50[23]${NOT_A_COUNT}`, "m")),
  transient(
    UNAVAILABLE,
    phrases(
      "50[23]:? (?:Service Unavailable|Bad Gateway|Server Error|(?:GET|POST|PUT|PATCH|DELETE)(?= http))",
      "504:? Gateway Time-?out",
      "(?:HTTP(?: Error)?|googleapi: Error) 50[23]",
      "The service is currently unavailable",
    ),
  ),
  transient(
    "another writer was in the way",
    phrases(
      "Could not serialize access",
      "Transaction is aborted due to concurrent update",
      "(?:Catalog )?write-write conflict",
      "Conflict on (?:tuple deletion|update)",
      "deadlock detected",
      "tuple concurrently updated",
      "conflict with recovery",
    ),
  ),
  transient("another process had the database file open", phrases("Could not set lock on file")),
  transient(
    "the database was not taking connections",
    phrases("too many clients", "the database system is (?:starting up|shutting down)"),
  ),
  transient("the connection failed", NETWORK),
  transient("the connection failed", phrases(String.raw`(?:Deadline|Timeout) of [\d.]{1,12}s exceeded`), {
    followedBy: /last exception:/i,
  }),
  transient("the query was interrupted", phrases("INTERRUPT Error")),

  transient("the job was sent twice, and may have run", phrases("Already Exists: Job"), { maxAttempts: 2 }),
  transient("the job could not be found, and may have run", phrases("Not found: Job"), { maxAttempts: 2 }),
  transient(
    "dbt stopped waiting for the job, which may have run",
    phrases("Operation did not complete within the designated timeout"),
    { maxAttempts: 2 },
  ),

  transient("the token service was unavailable", NO_TOKEN, {
    followedBy: /(?<![\w.@/[-])50[23](?![\w@/-]|[.:]\w)/,
  }),
  transient("the token service could not be reached", NO_TOKEN, { followedBy: NETWORK }),
  permanent("the credentials were refused", NO_TOKEN),

  permanent(
    "a quota or limit was exceeded that a retry would meet again",
    phrases(
      "(?:Custom )?quota exceeded",
      "Query exceeded limit for bytes billed",
      "Resources exceeded",
      "Too many partitions produced",
      String.raw`Operation timed out after [\d.]{1,12} hours`,
    ),
  ),
  permanent(
    "access was denied",
    phrases("Access Denied", "permission denied", String.raw`no pg_hba\.conf entry`, "authentication failed"),
  ),
  permanent("something that it needs does not exist", phrases("Not found: [a-z]+", "does not exist")),
  permanent(
    "the table's partitioning has changed",
    phrases("Cannot replace a table with a different partitioning spec"),
  ),
  permanent(
    "rows are still in the streaming buffer, which can take 90 minutes to clear",
    phrases("would affect rows in the streaming buffer"),
  ),
  permanent(
    "the SQL has an error",
    phrases("Syntax error", "Unrecognized name", "No matching signature", "Cannot query over table"),
  ),
  permanent(
    "the data does not fit the SQL",
    phrases(
      "UPDATE/MERGE must match at most one source row",
      "division by zero",
      String.raw`Bad \w{1,20} value`,
      "Invalid (?:date|datetime|time|timestamp|numeric|bignumeric|value|input syntax|literal)",
      "Could not (?:cast|convert|parse)",
      "violates [a-z -]{1,20} constraint",
    ),
  ),
  permanent(
    "the test failed",
    phrases(String.raw`Got \d{1,20} results?, configured to`, "actual differs from expected"),
  ),
  // These match just after DuckDB's error type, so a known fault that the type only wraps comes first.
  permanent("the SQL has an error", /(?<=\b(?:Catalog|Binder|Parser) Error: )/),
  permanent("the data does not fit the SQL", /(?<=\b(?:Conversion|Constraint|Out of Range) Error: )/),
];
