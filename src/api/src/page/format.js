// Numbers, times and names as people read them. Times are in the site's zone, by the daemon's clock.

let zone, formats;
let ahead = 0;

/** Takes the `now` and `time_zone` of an answer that has just come. */
export function setClock({ now, time_zone }) {
  ahead = Date.parse(now) - Date.now();
  if (time_zone === zone) return;
  zone = time_zone;
  const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: zone, ...options });
  formats = {
    day: format({ day: "numeric", month: "short" }),
    date: format({ day: "numeric", month: "short", year: "numeric" }),
    minute: format({ hour: "2-digit", minute: "2-digit" }),
    second: format({ hour: "2-digit", minute: "2-digit", second: "2-digit" }),
  };
}

export const now = () => Date.now() + ahead;

export const minute = (time) => formats.minute.format(new Date(time));

export const second = (time) => formats.second.format(new Date(time));

/** With the year only where it is not this one. */
export function day(time) {
  const [date, today] = [time, now()].map((it) => formats.date.format(new Date(it)));
  return date.slice(-4) === today.slice(-4) ? formats.day.format(new Date(time)) : date;
}

export const moment = (time) => `${day(time)} ${second(time)}`;

export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min`;
  return days === 0 ? `${hours} h ${minutes % 60} min` : `${days} d ${hours % 24} h`;
}

export const age = (time) => duration(now() - Date.parse(time));

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

export const count = (value, one, several = `${one}s`) => `${number(value)} ${value === 1 ? one : several}`;

const collator = new Intl.Collator("en", { numeric: true });

/** A sorted copy, in which door-2 comes before door-10. */
export const byName = (items, name = (item) => item.name) =>
  [...items].sort((one, other) => collator.compare(name(one), name(other)));
