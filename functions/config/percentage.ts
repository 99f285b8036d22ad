import type { z } from "zod";
import { parsedText } from "./values.ts";

/** As a fraction. The % is required, since a bare 1 could mean all or a hundredth. */
export function percentage(maxPercent: number): z.ZodType<number, string | number> {
  return parsedText(
    (text) => {
      const percent = Number(/^(\d+(?:\.\d+)?)\s*%$/.exec(text)?.[1]);
      return percent > 0 && percent <= maxPercent ? percent / 100 : undefined;
    },
    (text) =>
      `"${text}" is not a percentage above 0% and up to ${maxPercent}%. Write it with the sign, like 25%.`,
  );
}

export function formatPercent(fraction: number): string {
  return `${Number((fraction * 100).toFixed(1))}%`;
}
