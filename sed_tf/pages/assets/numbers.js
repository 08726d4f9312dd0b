// Numbers and times as text.
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const whole = (number) => number.toLocaleString("en");
export const count = (number, noun, ending = "s") =>
  `${whole(number)} ${noun}${number === 1 ? "" : ending}`;
export const percent = (share, digits = 0) =>
  share === null ? "-" : `${(100 * share).toFixed(digits)}%`;

export function duration(seconds) {
  const units = [[3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([least]) => seconds >= least) ?? [0.001, "ms"];
  return `${whole(+(seconds / size).toPrecision(3))} ${unit}`;
}

// A time in a recording, as 1:02:03.45.
export function clock(seconds, digits = 0) {
  const time = digits ? +seconds.toFixed(digits) : Math.floor(seconds);
  const minutes = Math.floor(time / 60);
  const rest = (time % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

export function timeSpan({ onset, offset }) {
  const digits = offset - onset < 0.1 ? 3 : 2;
  return `${clock(onset, digits)} to ${clock(offset, digits)}`;
}

// Round numbers from `low` to `high`, at most about `most` of them.
export function ticks(low, high, most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / step), length = Math.floor(high / step + 1e-9) - first + 1;
  return { step, values: Array.from({ length }, (_, i) => +((first + i) * step).toPrecision(12)) };
}
