import { describe, expect, test } from "vitest";
import { errorDetail } from "../../functions/dbt/error-detail.ts";
import { classifyFailure } from "../../functions/dbt/failure-class.ts";

const NO_TOKEN = `Unable to generate access token, if you're using impersonate_service_account, make sure your initial account has the "roles/iam.serviceAccountTokenCreator" role.\n\n`;
const UNKNOWN = classifyFailure("").reason;

const TRANSIENT = [
  "Exceeded rate limits: too many table update operations for this table.",
  "Job exceeded rate limits: Your table exceeded quota for table update operations.",
  "Quota exceeded: Your project_and_region exceeded quota for max number of jobs that can be queued per project.",
  "Resources exceeded during query execution: Too many DML statements outstanding against table p:d.t, limit is 20.",
  "Error encountered during execution. Retrying may solve the problem.",
  "The job encountered an error during execution. Retrying the job may solve the problem.",
  "500 An internal error occurred and the request could not be completed. Error: 80038528",
  "The job encountered an internal error during execution and was unable to complete successfully.",
  "Visibility check was unavailable. Please retry the request",
  "500 Something broke; reason: backendError, message: Something broke",
  "googleapi: Error 500: Something broke, internalError",
  "googleapi: Error 503: try later",
  "503 Service Unavailable",
  "503 failed to connect to all addresses",
  "503 GET https://bigquery.googleapis.com/bigquery/v2/projects/p/datasets: Down",
  "502 <!DOCTYPE html>",
  "HTTP Error: HTTP GET error on 'https://example.com/a.csv' (HTTP 503)",
  "Could not serialize access to table p:d.t due to concurrent update",
  "Transaction is aborted due to concurrent update against table p:d.t.",
  "('Connection aborted.', OSError(0, 'Error'))",
  "ConnectionResetError(104, 'Connection reset by peer')",
  "[Errno 104] Connection reset by peer",
  "RemoteDisconnected('Remote end closed connection without response')",
  "HTTPSConnectionPool(host='bigquery.googleapis.com', port=443): Read timed out. (read timeout=60)",
  "HTTPSConnectionPool(host='oauth2.googleapis.com', port=443): Max retries exceeded with url: /token",
  "SSLError(SSLEOFError(8, 'EOF occurred in violation of protocol (_ssl.c:2396)'))",
  "Deadline of 600.0s exceeded while calling target function, last exception: 500 oops",
  "Timeout of 600.0s exceeded, last exception: 500 oops",
  `${NO_TOKEN}('Unable to acquire impersonated credentials', '{"error": {"code": 503}}')`,
  `${NO_TOKEN}<title>Error 502 (Server Error)!!1</title>`,
  'IO Error: Could not set lock on file "/data/w.duckdb": Conflicting lock is held in python (PID 7)',
  'TransactionContext Error: Catalog write-write conflict on create with "orders"',
  "deadlock detected\nDETAIL:  Process 1 waits for ShareLock on transaction 2",
  "tuple concurrently updated",
  "could not serialize access due to read/write dependencies among transactions",
  "SSL SYSCALL error: EOF detected",
  "connection already closed",
  "canceling statement due to conflict with recovery",
  "server closed the connection unexpectedly",
  'connection to server at "db", port 5432 failed: FATAL:  sorry, too many clients already',
  "FATAL:  the database system is starting up",
];

const MAY_HAVE_RUN = [
  "409 POST https://bigquery.googleapis.com/bigquery/v2/projects/p/jobs: Already Exists: Job p:US.abc",
  "Operation did not complete within the designated timeout of 300 seconds.",
  "Not found: Job p:US.abc",
];

const PERMANENT = [
  "Custom quota exceeded: Your usage exceeded the custom quota for QueryUsagePerDay",
  "Quota exceeded: Your table exceeded quota for Number of partition modifications",
  "500 Query exceeded limit for bytes billed: 1000. 503 or higher required.; reason: bytesBilledLimitExceeded",
  "Resources exceeded during query execution: The query could not be executed in the allotted memory.",
  "Resources exceeded during query execution: Not enough resources for query planning - query is too complex.",
  "Too many partitions produced by query, allowed 4000, query produces at least 5030 partitions",
  "Operation timed out after 6.0 hours. Consider reducing the amount of work",
  "Access Denied: Table p:d.t: User does not have permission to query table p:d.t",
  "Not found: Table p:d.backendError was not found in location US",
  "Not found: Dataset p:d503 was not found in location US",
  "Cannot replace a table with a different partitioning spec.",
  "UPDATE or DELETE statement over table p.d.t would affect rows in the streaming buffer",
  'Syntax error: Unexpected string literal "Retrying may solve the problem" at [503:9]',
  "Unrecognized name: rateLimitExceeded; Did you mean a, backendError",
  "No matching signature for operator = for argument types: INT64, STRING at [502:3]",
  "Cannot query over table 'p.d.t' without a filter that can be used for partition elimination",
  "UPDATE/MERGE must match at most one source row for each target row",
  "Bad int64 value: Connection reset by peer",
  "Got 503 results, configured to fail if != 0",
  "actual differs from expected:\n@@ ,note\n+++,deadlock detected",
  `${NO_TOKEN}('Unable to acquire impersonated credentials', '{"code": 403, "who": "dbt-503@p.iam"}')`,
  "Catalog Error: Table with name deadlock detected does not exist!",
  'Binder Error: Referenced column "Connection aborted" not found in FROM clause!',
  'Parser Error: syntax error at or near "503"',
  "Conversion Error: Could not convert string '503 Service Unavailable' to INT32",
  'syntax error at or near "deadlock detected"',
  "division by zero",
  'FATAL:  no pg_hba.conf entry for host "10.0.0.1"',
  'duplicate key value violates unique constraint "k"\nDETAIL:  Key (note)=(deadlock detected) already exists.',
  "KeyError: 503",
];

const UNRECOGNISED = [
  "The flux capacitor is empty",
  "500 Something new",
  "503 rows have no customer",
  "Too few invoices: 503",
  "Odd thing at [503:9]",
  "Column \"deadlock detected\" and `Read timed out` and 'Exceeded rate limits:' look odd",
  "No files match /data/connection reset by peer/a.csv",
  "Odd table p.d.backendError",
  "Odd thing\n    line 3\n      select 1 -- Connection aborted",
  'Odd thing\nCONTEXT:  SQL statement "select 1\n-- deadlock detected\n"',
];

const indent = (text) => text.replaceAll(/^/gm, "  ");
/** Every wrapper carries `bait`, the words of the other class, wherever a name or code can stand. */
const WRAPPERS = {
  nothing: (text) => text,
  "a model's header": (text, bait) =>
    `Database Error in model m_503 (models/${bait} (old)/m.sql)\n${indent(text)}\n  compiled code at target/run/${bait} x/m.sql`,
  "a header on the same line": (text, bait) =>
    `Runtime Error in snapshot s (snapshots/a ${bait} b.sql): ${text}`,
  "DuckDB's error()": (text, bait) =>
    `Runtime Error in model m (models/m.sql)\n${indent(`Invalid Input Error: ${text}\n\nLINE 1: select 1 -- ${bait}\n               ^`)}`,
  raise_compiler_error: (text, bait) =>
    `Compilation Error in model m (models/m.sql)\n${indent(text)}\n  \n  > in macro f (macros/a ${bait} b.sql)\n  > called by model m (models/m.sql)`,
  "nested headers": (text) => `Runtime Error\n${indent(`Database Error\n${indent(text)}`)}`,
  "listing schemas": (text, bait) =>
    `Encountered an error:\nRuntime Error\n  Database Error while listing schemas in database "${bait}"\n  Database Error\n${indent(indent(text))}`,
  "a batch": (text, bait) =>
    `Exception on worker thread. Database Error in model m (models/a ${bait} b.sql)\n${indent(text)}`,
  "a hook": (text) => `shop-on-run-end-0 failed, error:\n ${text}`,
  "a Python model": (text, bait) =>
    `Runtime Error in model m (models/m.py)\n${indent(`Python model failed:\nTraceback (most recent call last):\n  File "m.py", line 503, in model\n    go()  # ${bait}\n    ^^^^\nRuntimeError: ${text}`)}`,
  "an exception's class": (text) => `google.api_core.exceptions.GoogleAPICallError: ${text}`,
  "dbt 2": (text, bait) =>
    `error: dbt1308: Database Error: [BigQuery] ${text}\n  --> models/a ${bait} b.sql:503:1`,
  "colours and CRLF": (text) => `\u001b[31mDatabase Error\u001b[0m\r\n  ${text.replaceAll("\n", "\r\n")}\r\n`,
};

describe.each(Object.entries(WRAPPERS))("wrapped in %s", (_name, wrap) => {
  const classes = (texts, bait) => texts.map((text) => ({ text, ...classifyFailure(wrap(text, bait)) }));

  test("passing faults are transient", () => {
    expect(
      classes(TRANSIENT, "Syntax error").filter((c) => c.class !== "transient" || c.maxAttempts),
    ).toEqual([]);
  });

  test("a job that may have run gets one more try", () => {
    for (const found of classes(MAY_HAVE_RUN, "Access Denied")) {
      expect(found).toMatchObject({ class: "transient", maxAttempts: 2 });
    }
  });

  test("lasting faults are permanent, for a stated reason", () => {
    const found = classes(PERMANENT, "deadlock detected");
    expect(found.filter((c) => c.class !== "permanent" || c.reason === UNKNOWN)).toEqual([]);
  });

  test("anything else is permanent", () => {
    const found = classes(UNRECOGNISED, "503 Service Unavailable");
    expect(found.filter((c) => c.class !== "permanent" || c.reason !== UNKNOWN)).toEqual([]);
  });
});

test.each(["Catalog Error: ", "Binder Error: ", "IO Error: ", "Exception: ", "googleapi: Error 400: "])(
  "the prefix %j hides no passing fault",
  (prefix) => {
    for (const text of [
      "503 Service Unavailable",
      "Catalog write-write conflict",
      "Exceeded rate limits: x",
    ]) {
      expect(classifyFailure(prefix + text).class).toBe("transient");
    }
  },
);

test("the detail is the error's own words", () => {
  expect(errorDetail(WRAPPERS["DuckDB's error()"]("no 'x'", "y"))).toBe("Invalid Input Error: no 'x'");
});

describe("a user's patterns", () => {
  test("win over the built-in ones, and permanent wins over transient", () => {
    const patterns = { transient: [/not found: table .*"raw"/gi, /vendor/], permanent: [/vendor is gone/] };
    const missing = 'Database Error\n  Not found: Table "raw"';
    expect([missing, missing].map((text) => classifyFailure(text, patterns).class)).toEqual([
      "transient",
      "transient",
    ]);
    expect(classifyFailure("503 Service Unavailable: vendor is gone", patterns)).toEqual({
      class: "permanent",
      reason: "it matches your permanent pattern /vendor is gone/",
    });
  });

  test.each(Object.entries(WRAPPERS))("do not see the names or code in %s", (_name, wrap) => {
    const patterns = { transient: [/flaky|Database Error/], permanent: [] };
    expect(classifyFailure(wrap("Odd thing", "flaky"), patterns).class).toBe("permanent");
  });
});

// A pattern that backtracks would take hours on these, far past the test's timeout.
test.each([
  " ",
  "a",
  "\n",
  "' ",
  "'' ",
  "Error: ",
  "A ",
  "Database Error in ",
  'File "',
  "Quota exceeded ",
  "\u001b[",
])("a megabyte of %j is classed", (piece) => {
  const message = `503 Service Unavailable\n${piece.repeat(1_000_000 / piece.length)}!`;
  expect(classifyFailure(message, { transient: [], permanent: [/a.*never/] }).class).toBe("transient");
});
