// The chosen class's precision against threshold, and storing a threshold.
import { place } from "address";
import { BLUE, ORANGE, chart } from "chart";
import { byId, tile } from "dom";
import { count, percent } from "numbers";
import { openQueue } from "queue";
import { get, post, tell, telling } from "server";
import { chosenClass, onState, refreshState, state } from "state";

let curve = null, shownFor = null;

const wanted = () => byId("wanted").valueAsNumber / 100;

function whyNoCurve(label) {
  if (label === null) return "Choose a class, and answer its Sample queue.";
  if (!state.scanned) return "This waits until the model has been over all the recordings.";
  if (!curve.unsampled_bands && !curve.answers) return `There are no detections of ${label} to sample.`;
  return `${count(curve.answers, "answer")} so far. Answer more of the Sample queue of ${label}: ` +
    "an estimate starts at about 10, and is firm at about 100.";
}

function draw() {
  const label = chosenClass(place()), points = curve?.points ?? [];
  byId("precision-body").hidden = !points.length;
  byId("open-sample").hidden = !curve?.unsampled_bands && !curve?.answers;
  if (!points.length) {
    byId("precision-note").textContent = whyNoCurve(label);
    return;
  }
  const own = curve.threshold !== null, point = points.find(({ precision }) => precision >= wanted());
  byId("precision-note").textContent =
    `${label}, from ${count(curve.answers, "sampled detection")}. ` + (own
      ? `The model in use has the threshold ${curve.threshold}.`
      : "These thresholds are on the table's confidences, as no model here made it.");
  byId("reached").replaceChildren(...(point ? [
    tile("Lowest threshold", String(point.threshold), `keeps ${count(point.answers, "answer")}`),
    tile("Precision", percent(point.precision),
      `95% interval: ${percent(point.low)} to ${percent(point.high)}`,
      point.low < wanted() - 0.15 && "That is wide, so answer more of the sample first."),
    tile("Right ones kept", percent(point.kept), "of those in the queue"),
  ] : [tile("Lowest threshold", "None", "No threshold reaches that on this sample.")]));
  Object.assign(byId("store"), { hidden: !own, disabled: !point });
  const column = (key) => points.map((each) => each[key]), thresholds = column("threshold");
  const axes = {
    xName: own ? "Threshold" : "Confidence",
    yName: "Precision",
    xMin: Math.min(0, ...thresholds),
    xMax: Math.max(1, ...thresholds),
    yText: percent,
    height: 210,
  };
  chart(byId("precision-chart"), axes, (plot) => {
    plot.band(thresholds, column("low"), column("high"), BLUE);
    plot.line(thresholds, column("precision"), BLUE);
    plot.line(thresholds, column("kept"), ORANGE, "6 4");
    if (!point) return;
    plot.upright(point.threshold, String(point.threshold));
    plot.dot(point.threshold, point.precision, BLUE);
  });
}

export const showPrecision = telling(async () => {
  const label = chosenClass(place()), sampling = place().queue === "sample";
  const key = JSON.stringify([label, state.current, state.scanned, sampling && state.rows]);
  if (key === shownFor) return;
  shownFor = key;
  const answer = label === null || !state.scanned ? null : await get("precision", { label });
  if (key !== shownFor) return;
  curve = answer;
  draw();
});

byId("wanted").oninput = draw;
byId("open-sample").onclick = telling(async () => {
  await openQueue("sample", chosenClass(place()));
  byId("explorer").scrollIntoView();
});
byId("store").onclick = telling(async () => {
  const { folder } = await post("threshold", { label: chosenClass(place()), precision: wanted() });
  tell(`The threshold is stored in a copy of the model: ${folder}`);
  await refreshState();
});
onState(showPrecision);
