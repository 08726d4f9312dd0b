// The lists beside the viewer, and moving through them.
import { go, place, remember } from "address";
import { DATA, LABELS, toClass } from "data";
import { byId, fill, html, listRow, markCurrent, showOptions } from "dom";
import { KINDS, showLegend } from "drawing";
import { bindKeys } from "keys";
import { TABS, chosenList, listAt } from "lists";
import { count, duration, percent, timeSpan, whole } from "numbers";
import { drawOverview, nearestExcerpt } from "overview";
import "pointer";
import { playChosen, reveal, show, showMessage, unpack, view } from "viewer";

let listed = null, loaded = null, turn = 0;
const rowAt = (at) => (at.row === undefined ? -1 : Number(at.row) - 1);

function describe(mark) {
  const probability = mark.probability === null ? "not a class of the model"
    : `mean probability ${mark.probability.toFixed(3)}`;
  if (mark.kind === "unknown") return `Not checked for ${mark.label}: ${timeSpan(mark)}.`;
  const how = (mark.edge && " at the edge of a hit") || (mark.by_tag && ", by the clip's tag") || "";
  const other = mark.labelled_as ? ` It is labelled ${mark.labelled_as}.` : "";
  return `${KINDS[mark.kind].name}${how}: ${mark.label}, ${timeSpan(mark)}, ${probability}.${other}`;
}

async function load(index) {
  if (loaded?.index === index) return loaded;
  const entry = DATA.excerpts[index], script = html("script", { src: `excerpts/${entry.key}.js` });
  await new Promise((done) => document.head.append(fill(script, { onload: done, onerror: done })));
  script.remove();
  return script.excerpt && (loaded = { ...entry, ...(await unpack(script.excerpt)), index });
}

// Show an excerpt, with the listed mark `wanted` chosen. False if it was not shown.
async function showExcerpt(index, wanted) {
  const mine = ++turn, excerpt = await load(index);
  if (mine !== turn) return false;
  if (!excerpt) {
    showMessage("This excerpt cannot be loaded. Keep the excerpts folder beside this page.");
    return false;
  }
  const mark = wanted && excerpt.lanes.find(({ name }) => name === wanted.label).marks
    .find(({ onset, kind }) => onset === wanted.onset && kind === wanted.kind);
  const { name, context } = DATA.recordings[excerpt.recording];
  show(excerpt, mark ?? null, name, context, excerpt.seen && "trained or tuned on");
  byId("earlier").disabled = index === 0;
  byId("later").disabled = index === DATA.excerpts.length - 1;
  return true;
}

function whyNothing({ title, label, rows }, row) {
  if (!rows.length) return `${title}${label === null ? "" : ` of ${label}`}: there are none.`;
  const what = row.mark ? `${describe(row.mark)} It is in ${row.texts[2]}, and ` : "It ";
  return `${what}has no excerpt in this report. Raise --excerpts for more.`;
}

function showList(at, chosen) {
  for (const button of byId("tabs").children) {
    const { title, count: total } = listAt(at, button.value);
    button.textContent = `${title} (${whole(total)})`;
    button.setAttribute("aria-pressed", button.value === chosen.list);
  }
  byId("filter").selectedIndex = LABELS.indexOf(chosen.label) + 1;
  byId("pair").hidden = !chosen.pair;
  byId("pair").textContent = `Only where ${at.on} is labelled ✕`;
  byId("list-note").textContent = chosen.about;
  if (["list", "label", "pair"].every((key) => listed?.[key] === chosen[key])) return;
  byId("list").replaceChildren(...chosen.rows.map(({ texts, excerpt }, index) =>
    fill(listRow(texts, () => openRow(index, true)), excerpt === null ? { class: "absent" } : {})));
  byId("list").scrollTop = 0;
}

// Follow the address. Resolves to whether an excerpt is shown.
export async function showExplorer(at) {
  const chosen = chosenList(at), browsing = Object.hasOwn(DATA.excerpts, at.excerpt);
  const index = chosen.rows[rowAt(at)] ? rowAt(at) : 0, row = chosen.rows[index];
  showList(at, chosen);
  listed = chosen;
  markCurrent(byId("list"), browsing ? -1 : index);
  if (browsing) return showExcerpt(Number(at.excerpt));
  if (row && row.excerpt !== null) return showExcerpt(row.excerpt, row.mark);
  turn++;
  showMessage(whyNothing(chosen, row));
  return false;
}

export async function playAt(changes, options) {
  const shown = await go(changes, options);
  reveal();
  if (shown && view.mark) playChosen();
}

const openRow = (index, newEntry) =>
  playAt({ list: listed.list, row: index + 1, excerpt: null }, { newEntry });

// Go to the next or previous row that can be played.
function step(direction) {
  const at = place(), from = at.excerpt && !at.row ? -1 : Math.max(rowAt(at), 0);
  const playable = [...listed.rows.keys()].filter((index) => listed.rows[index].excerpt !== null);
  const next = direction > 0 ? playable.find((i) => i > from) : playable.findLast((i) => i < from);
  if (next !== undefined) openRow(next, false);
}

const browse = (index) => go({ excerpt: index }, { newEntry: false });
const inList = (action) => (event) => byId("list").contains(event.target) && action();

view.describe = describe;
view.ondraw = () => drawOverview(listed.label);
view.onchoose = (mark) => {
  const index = listed.rows.findIndex((row) => row.excerpt === view.excerpt.index &&
    row.mark?.label === mark.label && row.mark.onset === mark.onset && row.mark.kind === mark.kind);
  remember(index < 0 ? { excerpt: view.excerpt.index } : { row: index + 1, excerpt: null });
  markCurrent(byId("list"), index);
};
bindKeys({
  n: () => step(1),
  p: () => step(-1),
  arrowdown: inList(() => step(1)),
  arrowup: inList(() => step(-1)),
});
byId("tabs").append(...TABS.map((list) => html("button",
  { value: list, onclick: () => go({ list, on: null, row: null, excerpt: null }) })));
showOptions(byId("filter"), [["", "All classes"], ...LABELS.map((name) => [name, name])], "");
byId("filter").onchange = ({ target }) => go(toClass(LABELS[target.selectedIndex - 1] ?? null));
byId("pair").onclick = () => go(toClass(listed.label));
byId("earlier").onclick = () => browse(view.excerpt.index - 1);
byId("later").onclick = () => browse(view.excerpt.index + 1);
byId("overview").onclick = ({ offsetX }) => browse(nearestExcerpt(offsetX));
byId("stage").before(byId("overview"));

const scoredKinds = { false_alarm: ": detected only", miss: ": labelled only", hit: ": both" };
showLegend({
  ...(DATA.scores && scoredKinds),
  ...(TABS.includes("detection") && { detection: "" }),
  ...(DATA.partly_labelled && { unknown: "" }),
});
const excerpts = count(DATA.excerpts.length, "excerpt");
byId("shown").textContent = DATA.shown_share === 1
  ? `All ${duration(DATA.seconds)} of audio can be seen here, in ${excerpts}.`
  : `${percent(DATA.shown_share, 1)} of the audio can be seen here, in ${excerpts}. They hold each ` +
    `class's ${DATA.scores ? "worst mistakes" : "most confident detections"}, so they are not ` +
    "typical. Scores and counts cover all the audio. Raise --excerpts for more.";
