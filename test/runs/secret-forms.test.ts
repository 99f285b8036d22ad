import { expect, test } from "vitest";
import { redactor } from "../../functions/lib/secrets.ts";

const PASSWORD = `p@ss w"rd'x9Q`;
const redact = redactor({
  DB_PASSWORD: PASSWORD,
  DB_URL: "postgres://u:Hunt%40er2pw@localhost/x",
  CONN: "host=localhost password=Sw0rdf1shX",
});

test.each(["user:", "admin:", "analyst", ""])(
  "a password after '%s' can't be decoded from Base64",
  (user) => {
    const masked = redact(Buffer.from(`${user}${PASSWORD}\n`).toString("base64"));
    expect(masked).toMatch(/^[\w+/]{0,10}\*{5}[\w+/=]{0,5}$/);
  },
);

test.each([
  [`+ echo 'p@ss w"rd'\\''x9Q'`, "+ echo '*****'"],
  ["login Hunt@er2pw", "login *****"],
  ["host=localhost password=Sw0rdf1shX", "host=localhost password=*****"],
])("%s is masked", (text, masked) => expect(redact(text)).toBe(masked));
