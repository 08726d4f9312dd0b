// The chosen class's threshold: a slider, the figures that it gives, and the command to apply it.
import { go, place, remember } from "address";
import { BLUE, ORANGE, chart } from "chart";
import { DATA, LABELS, chosenClass, toClass } from "data";
import { byId, html, showOptions, tile } from "dom";
import { percent } from "numbers";

const slider = byId("slider");
const keyOf = (row) => `threshold:${row.name}`;
const rowAt = (at) => DATA.scores.classes.find(({ name }) => name === chosenClass(at));

// The index into a class's curve that the address gives, or else that of its own threshold.
function indexAt(at, row) {
  const index = row.curve.threshold.indexOf(Number(at[keyOf(row)]));
  return index < 0 ? row.curve.threshold.indexOf(row.threshold) : index;
}

// Class names must stay text, both in the flag's list and in the shell.
const listItem = (text) => (/[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
const shellWord = (text) =>
  /^[\w%+,./:=@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\"'\"'")}'`;

// The words of the command with every threshold that was moved, and the chosen class's.
function command(at, chosen) {
  const thresholds = DATA.scores.classes.flatMap((row) => {
    const value = row.curve?.threshold[indexAt(at, row)] ?? row.threshold;
    const needed = row === chosen || value !== row.stored_threshold;
    return needed ? [listItem(`${row.name}=${value}`)] : [];
  });
  const flags = [...DATA.detect_flags, `--class_thresholds=${thresholds.join(",")}`];
  return ["sed-tf detect", ...flags.map(shellWord), "--out=events.tsv", "AUDIO"];
}

export function showThreshold(at) {
  const row = rowAt(at);
  byId("threshold-class").selectedIndex = LABELS.indexOf(row?.name) + 1;
  byId("threshold-body").hidden = !row?.curve;
  byId("threshold-note").textContent = row ? row.caveat && `Do not rely on this: ${row.caveat}.`
    : "Choose a class to see what other thresholds would give.";
  if (!row?.curve) return;
  const { threshold, precision, recall, figures } = row.curve, index = indexAt(at, row);
  Object.assign(slider, { max: threshold.length - 1, value: index });
  slider.setAttribute("aria-valuetext", threshold[index]);
  const own = threshold[index] === row.stored_threshold;
  byId("threshold-value").textContent = `Threshold ${threshold[index]}`;
  byId("threshold-own").textContent = own ? "the model's own" : `the model has ${row.stored_threshold}`;
  byId("figures").replaceChildren(...figures[index].map(([text, detail], column) =>
    tile(DATA.scores.curve_columns[column], text, detail)));
  byId("command").replaceChildren(...command(at, row).flatMap((word) => [html("span", {}, word), " "]));
  const axes = { xName: "Threshold", yName: row.curve.unit, yText: percent, height: 200 };
  chart(byId("curve"), axes, (plot) => {
    plot.upright(threshold[index], String(threshold[index]));
    for (const [values, colour, dashes] of [[precision, BLUE], [recall, ORANGE, "6 4"]]) {
      plot.line(threshold, values, colour, dashes);
      plot.dot(threshold[index], values[index], colour);
    }
  });
}

function moved() {
  const row = rowAt(place());
  return { [keyOf(row)]: row.curve.threshold[slider.value] };
}
// Browsers limit how often an address may change, so it waits for the end of a drag.
slider.oninput = () => showThreshold({ ...place(), ...moved() });
slider.onchange = () => remember(moved());
showOptions(byId("threshold-class"), [["", "No class"], ...LABELS.map((name) => [name, name])], "");
byId("threshold-class").onchange = ({ target }) =>
  go(toClass(LABELS[target.selectedIndex - 1] ?? null));
