// Showing an item in the viewer, with all that is known around it.
import { byId } from "dom";
import { KINDS } from "drawing";
import { timeSpan } from "numbers";
import { get } from "server";
import { state } from "state";
import { select, show, showMessage, unpack, view } from "viewer";

const KEPT_EXCERPTS = 8, EVERY_CLASS = "All classes";
const FIRST_STEP = "To start, drag across one clear call and press Find similar.";
const excerpts = new Map();
let turn = 0;

// What the viewer shows: a `recording` with an `onset` and `offset`, and a `label` if it is a
// detection to judge.
export let item = null;

// Start loading an item's spectrogram and sound, or return those that are already on their way.
export function preload({ recording, onset, offset }) {
  const key = JSON.stringify([recording, onset, offset]);
  if (!excerpts.has(key)) {
    excerpts.set(key, get("excerpt", { recording, onset, offset }).then(unpack));
    excerpts.get(key).catch(() => excerpts.delete(key));
    if (excerpts.size > KEPT_EXCERPTS) excerpts.delete(excerpts.keys().next().value);
  }
  return excerpts.get(key);
}

// A lane for each class, the nearest first. Also returns the mark that stands for the item.
async function lanesFor(wanted, { start, end }) {
  const marks = await get("marks", { recording: wanted.recording, start, end });
  const concerns = (mark) => mark.label === wanted.label &&
    mark.onset < wanted.offset && mark.offset > wanted.onset;
  const exact = (mark) => concerns(mark) && mark.onset === wanted.onset && mark.offset === wanted.offset;
  let own = marks.findLast((mark) => exact(mark) && mark.kind !== "checked") ??
    marks.find((mark) => concerns(mark) && mark.kind === "accepted");
  if (!own && wanted.label) marks.push((own = { ...wanted, kind: "detection" }));
  const away = (mark) => Math.max(mark.onset - wanted.offset, wanted.onset - mark.offset, 0);
  const nearest = marks.toSorted((a, b) => away(a) - away(b));
  const names = new Set([wanted.label, ...nearest.map(({ label }) => label)]);
  names.delete(undefined);
  const lanes = [...names].map((name) =>
    ({ name: name || EVERY_CLASS, marks: marks.filter(({ label }) => label === name) }));
  return { lanes, own: own ? { ...own, asked: true } : null };
}

// Resolves to whether the item is now shown. A later call wins.
export async function showItem(wanted) {
  const mine = ++turn;
  try {
    const excerpt = await preload(wanted), { lanes, own } = await lanesFor(wanted, excerpt);
    if (mine !== turn) return false;
    item = wanted;
    const remarks = state.classes.length ? [] : [FIRST_STEP];
    show({ ...excerpt, lanes, remarks }, null, wanted.recording);
    choose(own, true);
    byId("earlier").disabled = excerpt.start <= 0;
    byId("later").disabled = excerpt.end >= excerpt.duration;
    return true;
  } catch (error) {
    if (mine === turn) showNothing(`This cannot be shown: ${error.message}.`);
    return false;
  }
}

export function showNothing(message) {
  turn++;
  item = null;
  showMessage(message);
}

// Draw the verdicts again, and go back to the item, without moving the view.
export async function refreshMarks() {
  if (!item) return;
  const mine = turn, { lanes, own } = await lanesFor(item, view.excerpt);
  if (mine !== turn) return;
  view.excerpt.lanes = lanes;
  choose(own);
}

// The chosen mark is a copy that the user may change. `original` is what it was.
export function choose(mark, centre = false) {
  select(mark && { ...mark, original: mark.drawn ? null : mark.original ?? mark }, centre);
  byId("edit").dispatchEvent(new Event("chosen"));
}

function score({ label, confidence, queue }) {
  if (queue === "similar") return `, similarity ${confidence.toFixed(3)}`;
  const threshold = state.classes.find(({ name }) => name === label)?.threshold ?? -Infinity;
  const near = confidence < threshold ? `: a near miss, as the threshold is ${threshold}` : "";
  return `, confidence ${confidence.toFixed(3)}${near}`;
}

view.describe = (mark) => {
  const name = mark.drawn ? "New stretch" : KINDS[mark.kind].name;
  const scored = mark.kind === "detection" && typeof mark.confidence === "number";
  const label = mark.label || (mark.drawn ? "no class yet" : "all classes");
  return `${name}: ${label}, ${timeSpan(mark)}${scored ? score(mark) : ""}.`;
};
