// The lists beside the viewer, and the account of what the report holds.
const ORDER = {
  false_alarm: "Most confident first: often labels that were forgotten.",
  miss: "Lowest probability first: often labels that are wrong.",
  hit: "Most confident first.",
  detection: "Most confident first.",
};
let tab = USED_KINDS.find((kind) => DATA.lists[kind].rows.length) ?? "recordings";

// A row: two texts on each of two lines, and what to show.
function markRows(kind) {
  const wanted = byId("filter").selectedIndex ? byId("filter").value : null;
  return DATA.lists[kind].rows.filter(([, label]) => wanted === null || label === wanted)
    .map(([index, label, start, stop, probability]) => [
      [label, probability?.toFixed(3) ?? "-", DATA.recordings[DATA.excerpts[index].recording].name,
        `${clock(Math.floor(start * DATA.hop), 0)} · ${duration((stop - start) * DATA.hop)}`],
      index, { label, start, stop },
    ]);
}

function recordingRows() {
  const firsts = new Map(DATA.excerpts.map((entry, index) => [entry.recording, index]).reverse());
  return DATA.recordings.map(({ name, frames, counts, context }, number) => {
    const total = (kind) => counts[kind].reduce((sum, [, marks]) => sum + marks, 0);
    const totals = USED_KINDS.map((kind) => `${KINDS[kind].sign || "Detections:"} ${total(kind)}`);
    return [[name, duration(frames * DATA.hop), totals.join(" \u2002"), context], firsts.get(number)];
  });
}

// One row is in the tab order, and the arrow keys reach the others.
async function openRow(button, heard) {
  for (const other of byId("list").querySelectorAll("button")) {
    other.ariaCurrent = other === button;
    other.tabIndex = other === button ? 0 : -1;
  }
  if ((await show(...button.place)) && heard && view.mark) playMark(view.mark);
}

function showList() {
  const ofMarks = tab !== "recordings", rows = ofMarks ? markRows(tab) : recordingRows();
  for (const button of byId("tabs").children) button.ariaPressed = button.value === tab;
  byId("filter").hidden = !ofMarks;
  const total = ofMarks ? DATA.lists[tab].total : DATA.all_recordings;
  const some = rows.length < total ? `${whole(rows.length)} of ${whole(total)} listed. ` : "";
  byId("list-note").textContent = total ? some + (ORDER[tab] ?? "") : "There are none.";
  const buttons = rows.map(([[a, b, c, d], ...place]) => {
    const button = html("button", { title: `${a}\n${c}`, onclick: () => openRow(button, true) },
      html("b", {}, a), html("span", {}, b), muted(c), muted(d));
    return Object.assign(button, { place });
  });
  byId("list").replaceChildren(...buttons.map((button) => html("li", {}, button)));
  byId("list").scrollTop = 0;
  if (buttons.length) openRow(buttons[0], false);
}

function filterList(label) {
  byId("filter").selectedIndex = LABELS.indexOf(label) + 1;
  if (tab !== "recordings" && !markRows(tab).length) {
    tab = USED_KINDS.find((kind) => markRows(kind).length) ?? tab;
  }
  showList();
}

fill(byId("filter"), { onchange: showList }, html("option", {}, "All classes"),
  ...LABELS.map((value) => html("option", { value }, value)));
for (const value of [...USED_KINDS, "recordings"]) {
  const total = DATA.lists[value]?.total ?? DATA.all_recordings;
  byId("tabs").append(html("button", { value, onclick: () => ((tab = value), showList()) },
    `${KINDS[value]?.plural ?? "Recordings"} ${whole(total)}`));
}
byId("list").onkeydown = (event) => {
  const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
  const button = side && event.target.closest("li")?.[side]?.firstChild;
  if (!button) return;
  event.preventDefault();
  button.focus();
  button.click();
};

byId("shown").textContent = DATA.excerpts.length === DATA.all_excerpts
  ? `All ${duration(DATA.seconds)} of audio can be seen here, in ${count(DATA.all_excerpts, "excerpt")}.`
  : `${whole(DATA.excerpts.length)} of ${count(DATA.all_excerpts, "excerpt")} are included: ` +
    `${duration(DATA.shown_seconds)} of ${duration(DATA.seconds)}, chosen for ` +
    (DATA.scores ? "the worst mistakes and each class's clearest cases, so they are not typical. " +
      "Scores and counts cover all the audio." : "each class's most confident detections. " +
      "Counts cover all the audio.") + " Raise --excerpts for more.";
byId("side").hidden = byId("viewer").hidden = !DATA.excerpts.length;
showList();
