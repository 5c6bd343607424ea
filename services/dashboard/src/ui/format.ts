import { timestampDate, type Timestamp } from "@bufbuild/protobuf/wkt";

const whole = new Intl.NumberFormat();
const withSign = new Intl.NumberFormat(undefined, { signDisplay: "exceptZero" });

export const count = (number: bigint | number) => whole.format(number);

export const signed = (number: bigint) => withSign.format(number);

export const plural = (number: bigint | number, noun: string) =>
  `${count(number)} ${noun}${Math.abs(Number(number)) === 1 ? "" : "s"}`;

export const points = (number: bigint) => plural(number, "point");

/** Formats the decimal string itself, so that no digit is lost or rounded. */
export function money(amount: string, currency?: string) {
  if (!currency) return amount;
  const places = amount.split(".")[1]?.length ?? 0;
  return new Intl.NumberFormat(undefined, {
    style: "currency",
    currency,
    minimumFractionDigits: places,
    maximumFractionDigits: places,
  }).format(amount as `${number}`);
}

const moment = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (at?: Timestamp) => (at ? format.format(timestampDate(at)) : "");
};
export const date = moment({ dateStyle: "medium" });
export const dateTime = moment({ dateStyle: "medium", timeStyle: "short" });
export const time = moment({ timeStyle: "medium" });

/** A day of the programme's, such as "2027-08-31", which no time zone may shift. */
export const day = (text: string, options: Intl.DateTimeFormatOptions = { dateStyle: "medium" }) =>
  new Date(text).toLocaleDateString(undefined, { ...options, timeZone: "UTC" });

export const SECONDS_IN = { day: 86_400, hour: 3_600, minute: 60, second: 1 };

/** The seconds in the largest unit that divides these. */
export const unitOf = (seconds: number) =>
  Object.values(SECONDS_IN).find((size) => seconds % size === 0) ?? 1;

/** Its two largest units, such as "29 days 23 hours". */
export function span(seconds: number) {
  const parts = [];
  for (const [unit, size] of Object.entries(SECONDS_IN)) {
    const number = Math.floor(seconds / size);
    seconds -= number * size;
    if (number > 0 || parts.length > 0) parts.push(number > 0 ? plural(number, unit) : "");
  }
  return parts.slice(0, 2).join(" ").trim() || "0 seconds";
}

/** "GRACE_ENDED" or "grace_ended" as "Grace ended". */
export const words = (name = "") => capital(name.toLowerCase().replaceAll("_", " "));

const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** A service's message, as a sentence. */
export const sentence = (text: string) => capital(text) + (/[.!?]$/.test(text) ? "" : ".");

/** The parts that are there, on one line. */
export const joined = (...parts: (string | false | undefined)[]) =>
  parts.filter(Boolean).join(" · ");
