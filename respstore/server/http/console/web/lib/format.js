// Numbers, sizes and times as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

export const count = (number) => WHOLE.format(number);
export const shortCount = (number) => SHORT.format(number);
export const percent = (fraction) => `${+(100 * fraction).toFixed(1)}%`;

export function plural(noun) {
  return noun === "key" ? "keys" : noun.replace(/y$/, "ie") + "s";
}

export function counted(number, noun) {
  return `${count(number)} ${number === 1 ? noun : plural(noun)}`;
}

export function size(bytes) {
  const units = ["B", "KB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${+scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${units[power]}`;
}

/** The two largest units, as "4m 10s". */
export function duration(ms) {
  if (ms < 1000) return `${+ms.toFixed(ms < 10 ? 2 : 0)} ms`;
  const seconds = Math.round(ms / 1000);
  const at = TIME_UNITS.findIndex(([, length]) => seconds >= length);
  const [name, length] = TIME_UNITS[at];
  const [nextName, nextLength] = TIME_UNITS[at + 1] ?? ["", 1];
  const rest = Math.floor((seconds % length) / nextLength);
  return `${count(Math.floor(seconds / length))}${name}` + (rest ? ` ${rest}${nextName}` : "");
}

export function moment(unixMs) {
  const date = new Date(unixMs);
  return isNaN(date)
    ? "a far date"
    : date
        .toISOString()
        .replace("T", " ")
        .replace(/\.\d+Z/, " UTC");
}

export function label(name) {
  return (
    name[0].toUpperCase() +
    name
      .slice(1)
      .replace(/\.\.\.$/, "")
      .replaceAll("-", " ")
  );
}
