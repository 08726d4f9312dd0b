// Giving verdicts, editing the chosen stretch, and undoing.
import { place } from "address";
import { askClass, digitKeys, useClass } from "classes";
import { byId } from "dom";
import { KINDS } from "drawing";
import { bindKeys } from "keys";
import { count, timeSpan } from "numbers";
import { moveOn, openQueue, playAt, queueAt, refreshList } from "queue";
import { post, tell, telling } from "server";
import { choose, item, refreshMarks } from "stage";
import { chosenClass, refreshState } from "state";
import { view } from "viewer";

const UNDO_STEPS = 500;
// Each tab undoes only its own work, also after a reload.
const done = JSON.parse(sessionStorage.getItem("undo") ?? "[]");

function keepUndoSteps() {
  sessionStorage.setItem("undo", JSON.stringify(done.slice(-UNDO_STEPS)));
  byId("undo").disabled = !done.length;
}

// One action at a time, and none from a held key: a verdict must never land on an unseen item.
const action = (work) => telling(async (event, ...rest) => {
  if (byId("viewer").ariaBusy === "true" || event.repeat) return;
  byId("viewer").ariaBusy = "true";
  try {
    await work(event, ...rest);
  } finally {
    byId("viewer").ariaBusy = "false";
  }
});

// Store a change. The page goes on only once the app has it on disk.
async function store(path, body, words) {
  const change = await post(path, body).catch(async (error) => {
    if (error.status === 409) await refreshMarks();
    throw error;
  });
  done.push({ change, words, place: place() });
  keepUndoSteps();
  tell(`Saved. ${words}`);
  refreshState();
}

const stay = () => Promise.all([refreshMarks(), refreshList()]);
const stretchOf = ({ onset, offset, label }) => ({ onset, offset, label });

function chosenMark() {
  if (!view.mark) throw new Error("choose a detection first, or drag across the spectrogram");
  if (view.mark.kind === "labelled") throw new Error("earlier labels are changed in their own files");
  if (view.mark.kind === "checked") throw new Error("a fully checked stretch can only be deleted");
  return view.mark;
}

async function storeVerdict(verdict, label) {
  const mark = chosenMark(), { original } = mark, queue = queueAt(place());
  const nothingElse = byId("nothing-else").checked && verdict !== "doubt";
  await store("verdicts", {
    recording: item.recording,
    ...stretchOf({ ...mark, label }),
    verdict,
    detection: original?.kind === "detection" ? stretchOf(original) : null,
    queue: mark.asked && queue !== "recordings" ? queue : null,
    replaces: original?.row ? [original.row] : [],
    nothing_else: nothingElse,
  }, `${KINDS[verdict].name}: ${label || "all classes"}, ${timeSpan(mark)}` +
    (nothingElse ? ", and no other class there." : "."));
}

async function judge(verdict, newLabel) {
  const mark = chosenMark(), label = newLabel ?? (mark.label || (await askClass()));
  if (label === null) return;
  await storeVerdict(verdict, label);
  useClass(label);
  await (mark.asked ? moveOn() : stay());
}

async function changeClass() {
  const label = await askClass();
  if (label !== null && view.mark) await judge("accepted", label);
}

// The drawn stretch, or else all that is in sight, holds no sound but those that are accepted.
async function markChecked(everyClass) {
  if (!item) return;
  const shown = view.mark?.kind === "checked" ? item.label : view.mark?.label;
  const label = everyClass ? "" : shown || chosenClass(place()) || (await askClass());
  if (label === null) return;
  const { onset, offset } = view.mark?.drawn ? view.mark : { onset: view.start, offset: view.end };
  const wrong = view.excerpt.lanes.flatMap((lane) => lane.marks).filter((mark) =>
    mark.kind === "detection" && (everyClass || mark.label === label) &&
    onset <= (mark.onset + mark.offset) / 2 && (mark.onset + mark.offset) / 2 <= offset);
  await store("verdicts", { recording: item.recording, onset, offset, label, verdict: "checked" },
    `Fully checked for ${label || "all classes"}: ${timeSpan({ onset, offset })}.` +
    (wrong.length ? ` That rejects ${count(wrong.length, "detection")} there.` : ""));
  const settled = wrong.some((mark) => mark.label === item.label && mark.onset === item.onset);
  await (settled ? moveOn() : stay());
}

async function remove() {
  const mark = view.mark?.original;
  if (!mark?.row) return;
  await store("delete", { row: mark.row }, `Deleted: ${view.describe(mark)}`);
  await stay();
}

async function undo() {
  if (!done.length) return;
  const last = done.at(-1);
  await post("undo", last.change);
  done.pop();
  keepUndoSteps();
  tell(`Undone. ${last.words}`);
  refreshState();
  const cleared = Object.fromEntries(Object.keys(place()).map((key) => [key, null]));
  await playAt({ ...cleared, ...last.place }, { newEntry: false });
}

// The example is accepted too, as it is the first thing to learn from.
async function findSimilar() {
  const mark = chosenMark(), label = mark.label || (await askClass());
  if (label === null) return;
  await post("search", { recording: item.recording, ...stretchOf({ ...mark, label }) });
  await storeVerdict("accepted", label);
  await refreshState();
  await openQueue("similar", label);
}

function edit(onset, offset, isNew) {
  const label = chosenClass(place()) ?? item.label ?? "";
  choose({ ...(isNew || !view.mark ? { kind: "detection", drawn: true, label } : view.mark), onset, offset });
}

function typeTimes() {
  const [onset, offset] = [byId("onset").valueAsNumber, byId("offset").valueAsNumber];
  if (onset >= 0 && offset > onset) edit(onset, offset, false);
}

const ACTIONS = {
  accept: ["a", () => judge("accepted")],
  reject: ["r", () => judge("rejected")],
  doubt: ["d", () => judge("doubt")],
  "other-class": ["c", changeClass],
  undo: ["u", undo],
  checked: ["f", (event) => markChecked(event.shiftKey)],
  "checked-all": [null, () => markChecked(true)],
  similar: ["s", findSimilar],
  delete: ["delete", remove],
};
const keys = digitKeys(action((_, label) => judge("accepted", label)));
for (const [id, [key, work]] of Object.entries(ACTIONS)) {
  byId(id).onclick = action(work);
  if (key) keys[key] = action(work);
}
bindKeys({ ...keys, backspace: keys.delete, o: () => byId("nothing-else").click() });
byId("nothing-else").checked = sessionStorage.getItem("nothing-else") === "true";
byId("nothing-else").onchange = ({ target }) => {
  sessionStorage.setItem("nothing-else", target.checked);
  target.blur(); // Space must play.
};

view.onedit = edit;
view.onchoose = (mark) => {
  const asked = mark.label === item.label && mark.onset === item.onset && mark.offset === item.offset;
  choose({ ...mark, asked });
};
byId("onset").onchange = byId("offset").onchange = typeTimes;
byId("edit").addEventListener("chosen", () => {
  for (const end of ["onset", "offset"]) byId(end).value = view.mark ? +view.mark[end].toFixed(4) : "";
  byId("check-what").textContent = view.mark?.drawn ? "the drawn stretch" : "all that is in sight";
  byId("delete").hidden = !view.mark?.original?.row;
});
keepUndoSteps();
