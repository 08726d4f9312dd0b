"use strict";
// The data, small helpers, and the head of the page.
const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);
const INK = "#1b2430", MUTED = "#566273", BLUE = "#0b62b0", ORANGE = "#c8490a";
const KINDS = {
  false_alarm: { name: "False alarm", plural: "False alarms", colour: ORANGE, sign: "✕" },
  miss: { name: "Miss", plural: "Misses", colour: "#8e2fa8", sign: "○" },
  hit: { name: "Hit", plural: "Hits", colour: "#0a7d6c", sign: "✓" },
  detection: { name: "Detection", plural: "Detections", colour: BLUE, sign: "" },
};
const USED_KINDS = DATA.scores ? ["false_alarm", "miss", "hit"] : ["detection"];
const LABELS = [...new Set([
  ...(DATA.scores?.classes.map((row) => row.name) ?? []),
  ...USED_KINDS.flatMap((kind) => DATA.lists[kind].rows.map(([, label]) => label)),
])].sort();

// Strings among the children become text nodes, so names can never be markup.
function fill(node, attributes = {}, ...children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);
const muted = (text) => html("span", { class: "muted" }, text);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const whole = (number) => number.toLocaleString("en");
const count = (number, noun, ending = "s") => `${whole(number)} ${noun}${number === 1 ? "" : ending}`;
const percent = (share) => (share === null ? "-" : `${(100 * share).toFixed(1)}%`);

function duration(seconds) {
  const units = [[3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  return `${+(seconds / size).toPrecision(3)} ${unit}`;
}

function clock(seconds, digits = DATA.hop < 0.005 ? 3 : 2) {
  const time = +seconds.toFixed(digits), minutes = Math.floor(time / 60);
  const rest = (time % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

// Round numbers from `low` to `high`, at most about `most` of them.
function ticks(low, high, most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / step), length = Math.floor(high / step + 1e-9) - first + 1;
  return { step, values: Array.from({ length }, (_, i) => +((first + i) * step).toPrecision(12)) };
}

{
  const note = (text, kind = "") => byId("notes").append(html("p", { class: `note ${kind}` }, text));
  byId("title").textContent = `${DATA.model} on ${DATA.source}`;
  document.title = `${byId("title").textContent} · sed-tf report`;
  byId("subtitle").textContent = [
    "sed-tf report",
    count(DATA.all_recordings, "recording"),
    duration(DATA.seconds),
    DATA.scores ? count(DATA.scores.classes.length, "class", "es") : "no labels",
  ].join(" · ");
  byId("front-end").textContent = `Spectrograms are the model's input: ${DATA.front_end}.`;
  if (DATA.seen_recordings) {
    note(`Not test data: the model was trained or tuned on ${whole(DATA.seen_recordings)} of ` +
      `these ${count(DATA.all_recordings, "recording")}. Expect less on new audio.`, "seen");
  }
  if (DATA.retuned) note("Thresholds or smoothing were set by flags, and are not the model's own.");
  DATA.notes.forEach((text) => note(text));
  document.querySelectorAll(".scored").forEach((node) => (node.hidden = !DATA.scores));
}
