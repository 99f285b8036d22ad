// Messages that Slack accepts whatever text goes into them, and in which that text stays text.
import { count } from "../../lib/text.ts";

const MAX_BLOCKS = 50;
const MAX_SECTION_CHARACTERS = 3000;
const MAX_NOTIFICATION_CHARACTERS = 1000;
const MAX_URL_CHARACTERS = 1000;
const DEFAULT_PIECE_CHARACTERS = 500;

/** Slack markup in which all outside text has been escaped. Only this module makes one. */
export type SlackMarkup = string & { readonly isMarkup: true };

export interface Block {
  type: "section";
  /** Without `verbatim`, Slack turns a bare @channel into a mention. */
  text: { type: "mrkdwn"; text: string; verbatim: true };
}

export interface SlackMessage {
  /** What a notification shows. */
  text: string;
  blocks: Block[];
}

/** Escaped, then cut to fit, never inside an entity or a character. */
export function plain(text: string, maxLength = DEFAULT_PIECE_CHARACTERS): SlackMarkup {
  const escaped = text
    .slice(0, maxLength + 1)
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
  if (escaped.length <= maxLength) return escaped.toWellFormed() as SlackMarkup;
  const cut = escaped.slice(0, maxLength - 1).replace(/&[a-z]*$|[\ud800-\udbff]$/, "");
  return `${cut.toWellFormed()}…` as SlackMarkup;
}

/** A template whose literal parts are markup, and whose values must have been made safe. */
export function markup(literals: TemplateStringsArray, ...values: SlackMarkup[]): SlackMarkup {
  return String.raw({ raw: literals }, ...values) as SlackMarkup;
}

export function joined(pieces: SlackMarkup[], separator: " " | ", " | " · "): SlackMarkup {
  return pieces.join(separator) as SlackMarkup;
}

export function bold(text: string): SlackMarkup {
  return markup`*${plain(text.replace(/\s+/g, " ").trim())}*`;
}

/** Monospaced, for errors and commands. A backtick has no escape, so a look-alike stands in for it. */
export function preformatted(text: string, maxLength = 1500): SlackMarkup {
  return markup`\`\`\`${plain(text.replaceAll("`", "ˋ"), maxLength)}\`\`\``;
}

/** `verbatim` leaves a bare address unlinked. Anything but a web address is shown as text. */
export function link(url: string, label: string): SlackMarkup {
  const href = /^https?:\/\//.test(url) && URL.parse(url)?.href;
  if (!href || href.length > MAX_URL_CHARACTERS) return plain(`${label}: ${url}`);
  return markup`<${plain(href.replaceAll("|", "%7C"), 2 * MAX_URL_CHARACTERS)}|${plain(label, 200)}>`;
}

/** A mention of a member or user group by id, or else nothing. */
export function mention(id: string): SlackMarkup | undefined {
  if (/^[UW][A-Z0-9]+$/.test(id)) return `<@${id}>` as SlackMarkup;
  return /^S[A-Z0-9]+$/.test(id) ? (`<!subteam^${id}>` as SlackMarkup) : undefined;
}

/** Each paragraph is a list of lines. Long ones flow into further blocks, and what doesn't fit is counted. */
export function message(notification: string, paragraphs: SlackMarkup[][]): SlackMessage {
  const sections: string[][] = [];
  for (const lines of paragraphs) {
    let room = 0;
    for (const whole of lines.filter((line) => line.trim() !== "")) {
      const line = whole.length > MAX_SECTION_CHARACTERS ? cutToSection(whole) : whole;
      if (line.length > room) {
        sections.push([]);
        room = MAX_SECTION_CHARACTERS;
      }
      sections.at(-1)?.push(line);
      room -= line.length + 1;
    }
  }
  if (sections.length > MAX_BLOCKS) {
    const dropped = sections.splice(MAX_BLOCKS - 1).flat();
    sections.push([`…and ${count(dropped.length, "more line")}.`]);
  }
  return {
    text: plain(notification.trim() || "sunup", MAX_NOTIFICATION_CHARACTERS),
    blocks: sections.map((lines) => ({
      type: "section",
      text: { type: "mrkdwn", text: lines.join("\n"), verbatim: true },
    })),
  };
}

/** Never inside a link, an entity or a character. */
function cutToSection(line: SlackMarkup): string {
  return `${line.slice(0, MAX_SECTION_CHARACTERS - 1).replace(/<[^>]*$|&[a-z]*$|[\ud800-\udbff]$/, "")}…`;
}
