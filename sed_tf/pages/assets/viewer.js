// One excerpt at a time: showing, zooming, choosing and playing. Times are seconds in the recording.
//
// An excerpt has `start`, `end`, `band_hz`, `image`, `sound` and `lanes`. A lane has a `name` and
// `marks`, and perhaps `probabilities` with a `threshold`. A mark has `onset`, `offset`, `label`
// and `kind`.
import { byId, fill, muted, showOptions } from "dom";
import { AXIS, LANE, drawLanes, drawSpectrogram, spectrogramImage } from "drawing";
import { bindKeys } from "keys";
import { clamp, clock } from "numbers";
import { inflate, player } from "player";

const FEWEST_FRAMES = 12, USUAL_FRAMES = 400, LEAD_FRAMES = 6, LEAD_SECONDS = 0.1;
const stage = byId("stage");

export const view = {
  excerpt: null,
  start: 0, // The time in sight.
  end: 1,
  mark: null, // The chosen one.
  height: 150, // The spectrogram's, in pixels, like the next two.
  width: 0,
  gutter: 0,
  // A page sets these.
  describe: () => "",
  ondraw() {},
  onchoose() {},
  onedit: null,
};

export const say = (...parts) => byId("status").replaceChildren(...parts);
export const inSight = () => view.end - view.start;
const middle = (mark) => (mark.onset + mark.offset) / 2;
const hop = () => (view.excerpt.end - view.excerpt.start) / view.excerpt.image.width;

// Turn an excerpt as Python packs it into one that can be drawn.
export async function unpack(packed) {
  const image = spectrogramImage(await inflate(packed.shades), packed.band_hz.length);
  const lanes = await Promise.all((packed.lanes ?? []).map(async (lane) =>
    ({ ...lane, probabilities: lane.probabilities && (await inflate(lane.probabilities)) })));
  return { ...packed, image, lanes };
}

function draw() {
  if (!view.excerpt) return;
  const longest = Math.max(...view.excerpt.lanes.map((lane) => lane.name.length), 0);
  view.width = stage.clientWidth;
  view.gutter = clamp(16 + 7.5 * longest, 64, Math.min(190, 0.28 * view.width));
  drawSpectrogram(view);
  drawLanes(view);
  view.ondraw();
}

let waiting = 0;
function redraw() {
  waiting ||= requestAnimationFrame(() => {
    waiting = 0;
    draw();
    if (player.node) redraw();
  });
}

export function look(start, seconds) {
  if (!view.excerpt) return;
  const { start: first, end: last } = view.excerpt;
  seconds = Math.min(Math.max(seconds, FEWEST_FRAMES * hop()), last - first);
  view.start = clamp(start, first, last - seconds);
  view.end = view.start + seconds;
  redraw();
}

export const pan = (share) => look(view.start + share * inSight(), inSight());

export function zoom(factor, around) {
  if (!view.excerpt) return;
  const chosen = view.mark ? middle(view.mark) : NaN;
  around ??= chosen > view.start && chosen < view.end ? chosen : view.start + inSight() / 2;
  const seconds = Math.max(inSight() * factor, FEWEST_FRAMES * hop());
  look(around - ((around - view.start) / inSight()) * seconds, seconds);
}

export function play(start, end) {
  const { excerpt } = view;
  player.play(excerpt, Math.max(start, excerpt.start), Math.min(end, excerpt.end),
    +byId("speed").value).catch(() => say("This browser cannot play the excerpt."));
}

// Play the chosen mark, with a little on each side to make it recognisable, or all that is in sight.
export function playChosen() {
  if (!view.excerpt) return;
  const lead = Math.max(LEAD_FRAMES * hop(), LEAD_SECONDS / (view.excerpt.sound?.slowed ?? 1));
  if (view.mark) play(view.mark.onset - lead, view.mark.offset + lead);
  else play(view.start, view.end);
}

const toggle = () => (player.node ? player.stop() : playChosen());

// Choose a mark, or none. With `centre`, the view moves to show it with its surroundings.
export function select(mark, centre = false) {
  const { sound, lanes, remarks = [] } = view.excerpt;
  view.mark = mark;
  const facts = [
    !sound && "No playback: the audio is missing or has changed.",
    sound?.gain_db > 6 && `Sound raised by ${sound.gain_db} dB.`,
    sound?.slowed > 1 && `Ultrasound, slowed ${sound.slowed} times.`,
    sound?.slowed < 1 && `Infrasound, sped up ${Math.round(1 / sound.slowed)} times.`,
    ...remarks,
  ];
  say(mark ? `${view.describe(mark)} ` : "", muted(facts.filter(Boolean).join(" ")));
  if (mark && centre) {
    const seconds = Math.max(3 * (mark.offset - mark.onset), USUAL_FRAMES * hop());
    look(middle(mark) - seconds / 2, seconds);
  }
  draw(); // The canvases must have their size before a lane is scrolled to.
  const top = lanes.findIndex((lane) => lane.name === mark?.label) * LANE;
  const room = stage.clientHeight - view.height - AXIS;
  if (top >= 0) stage.scrollTop = clamp(stage.scrollTop, top + LANE - room, top);
}

function showToolbar(name, facts, sound) {
  byId("recording").replaceChildren(name, muted(facts.filter(Boolean).join(" · ")));
  byId("recording").title = name;
  const usual = 1 / (sound?.slowed ?? 1), speed = byId("speed");
  const speeds = [...new Set([usual, usual / 2, usual / 4, 1])];
  const text = (value) => (value < 1 ? `1/${+(1 / value).toFixed(1)}` : `${+value.toFixed(1)}×`);
  showOptions(speed, speeds.map((value) => [value, `${text(value)} speed`]),
    speeds.includes(+speed.value) ? speed.value : usual);
  byId("play").disabled = speed.disabled = !sound;
}

// Show an excerpt of the recording `name`, around `mark` if that is not null.
export function show(excerpt, mark, name, ...facts) {
  player.stop();
  view.excerpt = excerpt;
  byId("viewer").classList.remove("empty");
  showToolbar(name, [`${clock(excerpt.start)} to ${clock(excerpt.end)}`, ...facts], excerpt.sound);
  look(0, Infinity);
  select(mark, true);
}

export function showMessage(message) {
  player.stop();
  view.excerpt = view.mark = null;
  byId("viewer").classList.add("empty");
  byId("recording").replaceChildren();
  say(message);
}

// Scroll the page so that what plays is in sight.
export function reveal() {
  const { top } = stage.getBoundingClientRect();
  if (top < 0 || top + view.height + AXIS + LANE > innerHeight) byId("viewer").scrollIntoView();
}

const zoomIn = () => zoom(0.5), zoomOut = () => zoom(2), zoomAll = () => look(0, Infinity);
bindKeys({
  " "({ shiftKey }) {
    if (shiftKey && view.excerpt) play(view.start, view.end);
    else toggle();
    reveal();
  },
  arrowleft: () => pan(-0.2),
  arrowright: () => pan(0.2),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: zoomAll,
  escape: () => player.stop(),
});
const buttons = { play: toggle, "zoom-in": zoomIn, "zoom-out": zoomOut, "zoom-all": zoomAll };
Object.entries(buttons).forEach(([id, onclick]) => fill(byId(id), { onclick }));
player.onchange = () => {
  byId("play").textContent = player.node ? "Stop" : "Play";
  redraw();
};
new ResizeObserver(redraw).observe(stage);
