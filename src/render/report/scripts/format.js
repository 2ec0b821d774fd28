// Numbers for people, as in util/format.rs.

const TIME_UNITS = ["ns", "us", "ms", "s"];

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  const power = units.filter((_, power) => power > 0 && value >= step ** power).length;
  return `${(value / step ** power).toFixed(power ? 2 : 0)} ${units[power]}`;
}

/** @param {number} nanoseconds */
export const duration = (nanoseconds) => scaled(nanoseconds, 1000, TIME_UNITS);

/**
 * A time in the unit that suits `size`, with enough decimals to tell apart times that are `step` apart.
 * @param {number} time
 * @param {number} step
 */
export function moment(time, step, size = time) {
  const power = [1e3, 1e6, 1e9].filter((scale) => size >= scale).length;
  const decimals = Math.max(0, Math.ceil(3 * power - Math.log10(Math.max(step, 1)) - 1e-9));
  return `${(time / 1000 ** power).toFixed(decimals)} ${TIME_UNITS[power]}`;
}

/** @type {Record<"percent" | "bytes" | "number", (value: number) => string>} */
export const IN_UNIT = {
  percent: (value) => `${Math.round(value)}%`,
  bytes: (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  number: (value) => (Math.abs(value) >= 1e9 ? value.toExponential(3) : `${Number(value.toPrecision(6))}`),
};
