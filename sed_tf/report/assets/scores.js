// The scores of all classes together, by polyphony and by context.
import { DATA } from "data";
import { byId, html, muted, showTable, tile } from "dom";
import { duration, percent, whole } from "numbers";

const bar = (name, share, extra = "") => [
  html("span", { title: name }, name),
  html("div", { class: "bar" }, html("div", { style: `width: ${100 * share}%` })),
  html("span", {}, percent(share, 1)),
  muted(extra),
];

export function showScores({ headlines, polyphony, contexts, all_contexts: allContexts }) {
  byId("tiles").append(...headlines.filter((row) => row.tile).map((row) =>
    tile(row.tile, row.value, row.interval && `95%: ${row.interval}`, row.meaning)));
  showTable(byId("score-table"), ["Score", "Value", "95% interval", "All silent"],
    headlines.map((row) => [[row.name, muted(row.meaning)], row.value, row.interval, row.silent]));
  byId("polyphony").append(...polyphony.flatMap(({ level, frames, f1_avg_frame: f1 }) =>
    bar(`${level} at once`, f1, duration(frames * DATA.hop))));
  byId("polyphony").parentNode.hidden = !polyphony.length;
  byId("contexts").append(...contexts.flatMap(([name, f1]) => bar(name || "(none)", f1)));
  byId("contexts").parentNode.hidden = !contexts.length;
  const some = contexts.length < allContexts ? `: ${contexts.length} of ${whole(allContexts)}` : "";
  byId("context-note").textContent = `Frame F1, micro, weakest first${some}.`;
}
