// Figures as text.

export const NONE = "–";

const orNone = (format) => (value) => (value === null || value === undefined ? NONE : format(value));
const decimals = (value, count) => value.toLocaleString("en-US", { maximumFractionDigits: count });

export const number = orNone((value) => decimals(value, value < 10 ? 1 : 0));
export const compact = (value) => value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const millis = orNone((value) => `${decimals(value, value < 10 ? 2 : 0)} ms`);
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const size = orNone((bytes) => {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${decimals(bytes / 1000 ** power, 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

export const span = orNone((ms) => {
  const s = Math.floor(Math.max(0, ms) / 1000);
  if (s >= 86400) return `${Math.floor(s / 86400)} d ${Math.floor((s % 86400) / 3600)} h`;
  if (s >= 3600) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return s >= 60 ? `${Math.floor(s / 60)} min ${s % 60} s` : `${s} s`;
});

// Swedish is the locale that writes ISO 8601.
export const time = (ms) => (ms ? new Date(ms).toLocaleString("sv-SE") : NONE);
