/** Numbers, times and errors, in words. */

const NO_BREAK = "\u00a0";
const BYTE_UNITS = ["KB", "MB", "GB", "TB"];
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const datesAndTimes = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const months = new Intl.DateTimeFormat(undefined, { month: "long", year: "numeric", timeZone: "UTC" });
const wallClock = new Intl.DateTimeFormat(undefined, { dateStyle: "long", timeStyle: "short", timeZone: "UTC" });

export function bytes(size: number): string {
  if (size < 1000) return count(Math.round(size), "byte");
  let [value, unit] = [size / 1024, 0];
  for (; value >= 1000 && unit < BYTE_UNITS.length - 1; unit++) value /= 1024;
  return `${value.toLocaleString(undefined, { maximumFractionDigits: value < 100 ? 1 : 0 })}${NO_BREAK}${BYTE_UNITS[unit]}`;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

export function day(timestamp: string): string {
  const date = new Date(timestamp);
  return date.toDateString() === new Date().toDateString() ? `Today, ${times.format(date)}` : dates.format(date);
}

export function moment(timestamp: string): string {
  return datesAndTimes.format(new Date(timestamp));
}

/** A time without a zone, shown as the camera's clock had it wherever it is viewed. */
export function localMoment(time: string): string {
  const date = new Date(`${time}Z`);
  return Number.isNaN(date.getTime()) ? time : wallClock.format(date);
}

export function monthName(month: string): string {
  const date = new Date(`${month}-01T00:00:00Z`);
  return Number.isNaN(date.getTime()) ? month : months.format(date);
}

/** Such as 3:07 or 1:02:45. */
export function clock(seconds: number): string {
  const whole = Number.isFinite(seconds) ? Math.round(seconds) : 0;
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const twoDigits = (number: number): string => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(whole % 60)}`;
}

export function span(seconds: number): string {
  if (seconds < 60) return `${Math.ceil(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes}${NO_BREAK}min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** The API gives its reasons as clauses. One that starts with a name or a host keeps its spelling. */
export function sentence(reason: unknown): string {
  const text = reason instanceof Error ? reason.message : String(reason);
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/[^.!?]$/, "$&.");
}

export function joined(...parts: (string | number | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}
