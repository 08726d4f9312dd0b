// One excerpt at a time: zooming, choosing and playing.
const view = { excerpt: null, index: -1, start: 0, stop: 1, mark: null };
const MIN_FRAMES = 12, stage = byId("stage");
const say = (...parts) => byId("status").replaceChildren(...parts);

let drawing = 0;
function redraw() {
  drawing ||= requestAnimationFrame(() => {
    drawing = 0;
    if (!view.excerpt) return;
    drawLanes(view);
    drawSpectrogram(view);
    drawOverview(view);
    if (player.node) redraw();
  });
}

function look(start, frames) {
  if (!view.excerpt) return;
  frames = Math.min(Math.max(frames, MIN_FRAMES), view.excerpt.frames);
  view.start = clamp(start, 0, view.excerpt.frames - frames);
  view.stop = view.start + frames;
  redraw();
}
const inSight = () => view.stop - view.start;
const pan = (share) => look(view.start + share * inSight(), inSight());
const middle = ({ start, stop }) => (start + stop) / 2;

function zoom(factor, around) {
  const chosen = view.mark && middle(view.mark);
  around ??= chosen > view.start && chosen < view.stop ? chosen : middle(view);
  const frames = Math.max(inSight() * factor, MIN_FRAMES);
  look(around - ((around - view.start) / inSight()) * frames, frames);
}

function play(start, stop) {
  player.play(view.excerpt, Math.max(start, 0), Math.min(stop, view.excerpt.frames),
    +byId("speed").value).catch(() => say("This browser cannot play the excerpt."));
}

// A few frames on each side make a short event recognisable.
const playMark = ({ start, stop }) => play(start - 4, stop + 4);

function toggle() {
  if (player.node) player.stop();
  else if (view.mark) playMark(view.mark);
  else if (view.excerpt) play(view.start, view.stop);
}

function describe(mark) {
  const [from, to] = [mark.start, mark.stop].map((f) => clock((view.excerpt.first + f) * DATA.hop));
  const sure = mark.probability === null
    ? "not a class of the model" : `mean probability ${mark.probability.toFixed(3)}`;
  const edge = mark.edge ? " at the edge of a hit" : "";
  return `${KINDS[mark.kind].name}${edge}: ${mark.lane.name}, ${from} to ${to}, ${sure}.`;
}

function select(mark) {
  const { sound, quiet, crowded_out, lanes } = view.excerpt;
  view.mark = mark;
  const facts = [
    !sound && "No playback: the audio is missing or has changed.",
    sound?.gain_db > 6 && `Sound raised by ${sound.gain_db} dB.`,
    sound?.slowed > 1 && `Ultrasound, slowed ${sound.slowed} times.`,
    sound?.slowed < 1 && `Infrasound, sped up ${Math.round(1 / sound.slowed)} times.`,
    quiet && `Quiet classes without a lane: ${quiet}.`,
    crowded_out && `Active classes without room for a lane: ${crowded_out}.`,
  ];
  say(mark ? `${describe(mark)} ` : "", muted(facts.filter(Boolean).join(" ")));
  if (mark) {
    const frames = Math.max(inSight(), 1.2 * (mark.stop - mark.start));
    if (mark.start < view.start || mark.stop > view.stop) look(middle(mark) - frames / 2, frames);
    const top = lanes.indexOf(mark.lane) * LANE, room = stage.clientHeight - SPECTROGRAM - AXIS;
    stage.scrollTop = clamp(stage.scrollTop, top + LANE - room, top);
  }
  redraw();
}

function step(direction) {
  const marks = view.excerpt.lanes.flatMap((lane) => lane.marks).filter((mark) => !mark.edge);
  const at = marks.sort((a, b) => a.start - b.start).indexOf(view.mark);
  const mark = marks.at(at < 0 ? Math.min(direction, 0) : (at + direction) % marks.length);
  if (!mark) return;
  select(mark);
  playMark(mark);
}

function showToolbar({ recording, first, frames, sound, seen }) {
  const { name, context } = DATA.recordings[recording], speed = byId("speed");
  const span = [first, first + frames].map((frame) => clock(frame * DATA.hop, 0)).join(" to ");
  const facts = [span, context, seen && "trained or tuned on"].filter(Boolean).join(" · ");
  byId("recording").replaceChildren(name, muted(facts));
  byId("recording").title = name;
  const usual = 1 / (sound?.slowed ?? 1), before = speed.value;
  const speeds = [...new Set([usual, usual / 2, usual / 4, 1])];
  speed.replaceChildren(...speeds.map((value) => html("option", { value },
    value < 1 ? `1/${+(1 / value).toFixed(1)} speed` : `${+value.toFixed(1)}× speed`)));
  if (speeds.includes(+before)) speed.value = before;
  byId("play").disabled = speed.disabled = !sound;
}

// Show an excerpt. `target` is a listed mark, in frames of the recording. False if not shown.
async function show(index, target) {
  if (!DATA.excerpts[index]) return false;
  player.stop();
  if (view.excerpt?.index !== (view.index = index)) {
    const excerpt = await loadExcerpt(DATA.excerpts[index]).catch(() => null);
    if (view.index !== index) return false;
    view.excerpt = excerpt && { ...excerpt, index, image: spectrogramImage(excerpt) };
    stage.hidden = byId("overview").hidden = !excerpt;
    showToolbar(excerpt ?? { ...DATA.excerpts[index], sound: null });
    if (!excerpt) {
      say("This excerpt cannot be loaded. Keep the excerpts folder beside this page.");
      return false;
    }
  }
  const { lanes, first, frames } = view.excerpt, at = target && middle(target) - first;
  const marks = lanes.find((lane) => lane.name === target?.label)?.marks;
  const mark = marks?.find(({ start, stop }) => start <= at && at < stop) ?? null;
  const wanted = mark ? Math.max(3 * (mark.stop - mark.start), 400) : frames;
  look(mark ? middle(mark) - wanted / 2 : 0, wanted);
  drawLanes(view); // The canvases must have their size before a lane is scrolled to.
  drawSpectrogram(view);
  select(mark);
  return true;
}

function pointed(event) {
  const { left, top, width } = byId("lanes").getBoundingClientRect();
  const perPixel = inSight() / (width - GUTTER);
  const frame = view.start + (event.clientX - left - GUTTER) * perPixel;
  const row = Math.floor((event.clientY - top) / LANE);
  const lane = event.target.id === "lanes" ? view.excerpt.lanes[row] : null;
  const away = (mark) => Math.max(mark.start - frame, frame - mark.stop, 0) / perPixel;
  const near = lane?.marks.filter((mark) => frame >= view.start && away(mark) < 4) ?? [];
  return { frame, perPixel, lane, mark: near.sort((a, b) => away(a) - away(b))[0] ?? null };
}

let drag = null;
fill(stage, {
  onpointerdown(event) {
    if (!view.excerpt || event.target === stage || event.button) return;
    drag = { x: event.clientX, start: view.start, moved: false };
    event.target.setPointerCapture(event.pointerId);
  },
  onpointermove(event) {
    if (!view.excerpt) return;
    const { perPixel, mark, lane } = pointed(event);
    stage.title = mark ? describe(mark) : lane?.name ?? "";
    if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 4)) {
      look(drag.start - (event.clientX - drag.x) * perPixel, inSight());
    }
  },
  onpointerup(event) {
    if (drag && !drag.moved) {
      const { frame, mark } = pointed(event);
      select(mark);
      if (mark) playMark(mark);
      else play(Math.max(frame, view.start), view.stop);
    }
    drag = null;
  },
  onpointercancel: () => (drag = null),
  onwheel(event) {
    if (!view.excerpt) return;
    const factor = Math.exp(clamp(event.deltaY, -30, 30) / 100);
    if (event.ctrlKey || event.metaKey) zoom(factor, Math.max(pointed(event).frame, view.start));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / stage.clientWidth);
    else return; // Plain scrolling stays the page's.
    event.preventDefault();
  },
  onkeydown(event) {
    const action = KEYS[event.key.toLowerCase()];
    if (!action || !view.excerpt || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  },
});

const KEYS = {
  " ": toggle, arrowleft: () => pan(-0.2), arrowright: () => pan(0.2),
  "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => look(0, Infinity),
  n: () => step(1), p: () => step(-1), escape: () => (player.stop(), select(null)),
};
const BUTTONS = {
  play: toggle, "zoom-in": KEYS["+"], "zoom-out": KEYS["-"], "zoom-all": KEYS[0],
  earlier: () => show(view.index - 1), later: () => show(view.index + 1),
};
Object.entries(BUTTONS).forEach(([id, action]) => fill(byId(id), { onclick: action }));

byId("overview").onclick = ({ offsetX }) => {
  if (!view.excerpt) return;
  const { recording } = view.excerpt, width = byId("lanes").clientWidth - GUTTER;
  const frame = ((offsetX - GUTTER) / width) * DATA.recordings[recording].frames;
  const away = DATA.excerpts.map((other) =>
    other.recording === recording ? Math.abs(other.first + other.frames / 2 - frame) : Infinity);
  show(away.indexOf(away.reduce((a, b) => Math.min(a, b))));
};
player.changed = () => {
  byId("play").textContent = player.node ? "Stop" : "Play";
  redraw();
};
new ResizeObserver(redraw).observe(stage);
