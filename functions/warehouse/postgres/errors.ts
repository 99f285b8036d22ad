// Which of PostgreSQL's errors mean "not there yet", and which of them waiting can't put right.
import { messageOf } from "../../lib/errors.ts";
import { WarehouseError } from "../../ports/warehouse.ts";

interface DriverError {
  /** A SQLSTATE, or Node's code for a fault of the network or of TLS. */
  code?: string;
  /** The server's function that raised it, which doesn't depend on the server's language. */
  routine?: string;
  /** Set when the fault is in the SQL's own text, and not in the data. */
  position?: string;
}

/** The login, the database's name, the SQL, a privilege, a setting, or a write in a read-only transaction. */
const PERMANENT_STATE = /^(28...|3D000|42...|0A000|22023|25006)$/;
const PERMANENT_CONNECTION = /^(ENOTFOUND|ENOENT|EACCES|EISDIR|ERR_OSSL_\w+)$|CERT|UNABLE_TO_VERIFY/;
const REFUSED_BY_CLIENT = /does not support SSL|^SASL: /;

export function postgresError(error: unknown): WarehouseError {
  if (error instanceof WarehouseError) return error;
  const { code = "", routine, position } = error as DriverError;
  // Failing to reach each of a host's addresses gives an error with no message.
  const message = `PostgreSQL: ${messageOf(error) || code}`;
  // An alias that the query never defined has the same state as a missing table.
  if (code === "3F000" || (code === "42P01" && routine !== "errorMissingRTE"))
    return new WarehouseError("missing", message, { cause: error });
  // A Unix socket is absent while its server is down.
  const isDown = (error as NodeJS.ErrnoException).syscall === "connect";
  const isPermanent =
    PERMANENT_STATE.test(code) ||
    (code.startsWith("22") && position !== undefined) ||
    (PERMANENT_CONNECTION.test(code) && !isDown) ||
    REFUSED_BY_CLIENT.test(messageOf(error));
  return new WarehouseError("other", message, { cause: error, isPermanent });
}
