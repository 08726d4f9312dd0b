// The queues beside the viewer, and moving through them.
import { go, place, remember } from "address";
import { byId, html, listRow, markCurrent, showOptions } from "dom";
import { bindKeys } from "keys";
import { clock, duration, whole } from "numbers";
import { get, telling } from "server";
import { item, preload, showItem, showNothing } from "stage";
import { chosenClass, onState, state } from "state";
import { playChosen, reveal, view } from "viewer";

const QUEUES = {
  confident: ["Most confident", "Confirms quickly that a class is there."],
  useful: ["Most useful", "Varied, long and doubtful ones, which teach a model most."],
  sample: ["Sample", "At random across confidences, to measure precision. Skip none."],
  similar: ["Similar", "The results of Find similar, most alike first."],
  recordings: ["Recordings", "Browse, and drag across a sound to mark it."],
};
const LISTED = 100, PRELOADED = 2;
const NO_ITEM = { recording: null, onset: null, offset: null, label: null, row: null };
let rows = [], turn = 0;

export function queueAt(at) {
  if (Object.hasOwn(QUEUES, at.queue)) return at.queue;
  return state.current || state.classes.some(({ waiting }) => waiting) ? "confident" : "recordings";
}

const rowAt = (at) => Math.max(Math.floor(Number(at.row)) || 1, 1) - 1;
const itemAt = ({ recording, onset, offset, label }) =>
  recording && { recording, onset: Number(onset), offset: Number(offset), label };
const isSame = (a, b) => ["recording", "onset", "offset", "label"].every((key) => a[key] === b[key]);

// The changes to the address that show an item.
const toItem = ({ recording, onset, offset, label = null }, index = null) =>
  ({ recording, onset, offset, label, row: index === null ? null : index + 1 });

async function fetchRows(at) {
  const queue = queueAt(at), label = chosenClass(at);
  if (queue === "recordings") {
    const { names, total } = await get("recordings", { containing: byId("find").value });
    return { total, found: names.map((recording) => ({ recording, onset: 0, offset: 0 })) };
  }
  if (queue === "sample" && label === null) return { total: 0, found: [] };
  const limit = Math.min(rowAt(at) + LISTED, 10000);
  const { items, waiting } = await get("queue", { name: queue, label, limit });
  return { total: waiting, found: items };
}

function whyEmpty(at) {
  const queue = queueAt(at);
  if (queue === "recordings") return "No recording has that in its name.";
  if (queue === "sample" && chosenClass(at) === null) return "Choose a class to sample.";
  if (state.job?.state === "running") return `${state.job.name} is running. Results will come here.`;
  if (queue === "similar") return "Mark or choose an example, and press Find similar.";
  return state.current || state.rows ? "Nothing is waiting in this queue."
    : "There are no detections yet. Open Recordings, mark one example, and press Find similar.";
}

function showControls(at) {
  const queue = queueAt(at), key = queue === "similar" ? "similar" : "waiting";
  for (const tab of byId("tabs").children) tab.setAttribute("aria-pressed", tab.value === queue);
  byId("find").hidden = queue !== "recordings";
  const options = state.classes.map((row) => [row.name, `${row.name} (${whole(row[key])})`]);
  showOptions(byId("filter"), [["", "All classes"], ...options], chosenClass(at) ?? "");
}

const texts = ({ recording, onset, offset, label, confidence }) => (label === undefined
  ? [recording, "", "", ""]
  : [label, confidence?.toFixed(3) ?? "", recording, `${clock(onset)} · ${duration(offset - onset)}`]);

// Fetch the address's queue and list it. Resolves to false if a later call has taken over.
async function showList(at) {
  const mine = ++turn, { total, found } = await fetchRows(at), queue = queueAt(at);
  if (mine !== turn) return false;
  rows = found;
  showControls(at);
  const some = rows.length < total ? `, of which the first ${whole(rows.length)} are listed` : "";
  byId("list-note").textContent =
    `${QUEUES[queue][1]} ${whole(total)} ${queue === "recordings" ? "in all" : "waiting"}${some}.`;
  byId("list").replaceChildren(...rows.map((row, index) =>
    listRow(texts(row), telling(() => playAt(toItem(row, index))))));
  return true;
}

function indexOf(wanted) {
  if (!wanted) return -1;
  return rows.findIndex((row) =>
    row.label === undefined ? row.recording === wanted.recording : isSame(row, wanted));
}

// Follow the address. If it names no item, the one at its row is shown.
export async function showQueue(at) {
  if (!(await showList(at))) return false;
  const wanted = itemAt(at) || rows[Math.min(rowAt(at), rows.length - 1)], index = indexOf(wanted);
  markCurrent(byId("list"), index);
  if (!wanted) {
    showNothing(whyEmpty(at));
    return false;
  }
  remember({ queue: queueAt(at), ...(index >= 0 && toItem(wanted, index)) });
  const shown = await showItem({ ...rows[index], ...wanted, queue: queueAt(at) });
  if (queueAt(at) !== "recordings") rows.slice(index + 1, index + 1 + PRELOADED).forEach(preload);
  return shown;
}

export async function refreshList() {
  if (await showList(place())) markCurrent(byId("list"), indexOf(item));
}

export async function playAt(changes, options) {
  const shown = await go(changes, options);
  reveal();
  if (shown && view.mark) playChosen();
}

// Show the item that has taken the place of the one just answered.
export const moveOn = () => playAt({ ...NO_ITEM, row: place().row ?? null }, { newEntry: false });

export const openQueue = (queue, label) => go({ ...NO_ITEM, queue, class: label });

function step(direction) {
  const at = indexOf(itemAt(place()));
  const next = at < 0 ? rowAt(place()) + Math.min(direction, 0) : at + direction;
  return rows[next] && playAt(toItem(rows[next], next), { newEntry: false });
}

// Page through the recording, with a little overlap.
function browse(direction) {
  const { start, end } = view.excerpt, onset = Math.max(start + direction * 0.9 * (end - start), 0);
  const changes = toItem({ recording: item.recording, onset, offset: onset });
  return go({ ...changes, row: place().row ?? null }, { newEntry: false });
}

const [next, previous] = [1, -1].map((direction) => telling(() => step(direction)));
const inList = (action) => (event) => byId("list").contains(event.target) && action();
bindKeys({ n: next, p: previous, arrowdown: inList(next), arrowup: inList(previous) });
byId("skip").onclick = next;
byId("tabs").append(...Object.entries(QUEUES).map(([value, [name]]) => html("button",
  { value, onclick: telling(() => openQueue(value, chosenClass(place()))) }, name)));
byId("filter").onchange = telling(({ target }) => {
  const label = target.value || null, queue = queueAt(place());
  return queue === "recordings" ? go({ class: label }) : openQueue(queue, label);
});
byId("find").oninput = telling(refreshList);
byId("earlier").onclick = telling(() => browse(-1));
byId("later").onclick = telling(() => browse(1));
byId("jump").onchange = telling(({ target }) => {
  const time = target.value.split(":").reduce((sum, part) => sum * 60 + Number(part.replace(",", ".")), 0);
  if (!(time >= 0 && time < view.excerpt.duration)) {
    throw new Error(`give a time such as 1:05, up to ${clock(view.excerpt.duration)}`);
  }
  target.value = "";
  target.blur();
  return go(toItem({ recording: item.recording, onset: time, offset: time }));
});

// New detections reorder the list, but never take away the item that the user is looking at.
onState(telling((before) => {
  if (before.revision < 0) return null;
  const changed = before.revision !== state.revision || before.job?.state !== state.job?.state;
  if (changed) return item ? refreshList() : showQueue(place());
  return showControls(place());
}));
