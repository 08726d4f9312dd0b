// The mouse and fingers on the viewer. A click plays, and a drag pans. On a page that sets
// `view.onedit`, a drag on the spectrogram moves an end of the chosen mark, or draws a new one.
import { byId, fill } from "dom";
import { KINDS, LANE, scale } from "drawing";
import { clamp } from "numbers";
import { inSight, look, pan, play, playChosen, select, view, zoom } from "viewer";

const CLICK_PIXELS = 4, HANDLE_PIXELS = 10;
const stage = byId("stage");
let drag = null;

function pointed(event) {
  const { left, top } = byId("lanes").getBoundingClientRect(), x = event.clientX - left;
  const perPixel = inSight() / (view.width - view.gutter);
  const time = clamp(view.start + (x - view.gutter) * perPixel, view.start, view.end);
  const row = Math.floor((event.clientY - top) / LANE);
  const lane = event.target.id === "lanes" ? view.excerpt.lanes[row] : null;
  // Of the marks under the pointer, the one on top. A bar lies on top of a wash.
  const away = (mark) => Math.max(mark.onset - time, time - mark.offset, 0) / perPixel;
  const rank = (mark) => away(mark) + (KINDS[mark.kind].fill === "wash" ? CLICK_PIXELS : 0);
  const near = lane?.marks.filter((mark) => x > view.gutter && away(mark) < CLICK_PIXELS) ?? [];
  return { x, time, perPixel, lane, mark: near.reverse().sort((a, b) => rank(a) - rank(b))[0] };
}

const edits = (event) => view.onedit !== null && event.target.id === "spectrogram";

// If `x` is at one end of the chosen mark, the time of its other end.
function oppositeEnd(x) {
  if (!view.mark) return null;
  const { onset, offset } = view.mark, at = scale(view);
  const [toOnset, toOffset] = [Math.abs(at(onset) - x), Math.abs(at(offset) - x)];
  if (Math.min(toOnset, toOffset) > HANDLE_PIXELS) return null;
  return toOnset < toOffset ? offset : onset;
}

function click({ time, mark }) {
  if (mark) {
    select(mark);
    view.onchoose(mark);
    playChosen();
  } else play(time, view.end);
}

fill(stage, {
  onpointerdown(event) {
    if (!view.excerpt || event.target === stage || event.button) return;
    const { x, time } = pointed(event), opposite = oppositeEnd(x);
    drag = { x, start: view.start, anchor: opposite ?? time, isNew: opposite === null, moved: false };
    event.target.setPointerCapture(event.pointerId);
  },
  onpointermove(event) {
    if (!view.excerpt) return;
    const { x, time, perPixel, mark, lane } = pointed(event);
    stage.title = mark ? view.describe(mark) : lane?.name ?? "";
    stage.style.cursor = edits(event) ? (oppositeEnd(x) === null ? "crosshair" : "ew-resize") : "";
    if (!drag || !(drag.moved ||= Math.abs(x - drag.x) > CLICK_PIXELS)) return;
    if (!edits(event)) look(drag.start - (x - drag.x) * perPixel, inSight());
    else if (time !== drag.anchor) {
      view.onedit(Math.min(time, drag.anchor), Math.max(time, drag.anchor), drag.isNew);
    }
  },
  onpointerup(event) {
    if (drag && !drag.moved && view.excerpt) click(pointed(event));
    drag = null;
  },
  onpointercancel() {
    drag = null;
  },
  onwheel(event) {
    if (!view.excerpt) return;
    if (event.ctrlKey || event.metaKey) {
      zoom(Math.exp(clamp(event.deltaY, -30, 30) / 100), pointed(event).time);
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / view.width);
    else return; // Plain scrolling stays the page's.
    event.preventDefault();
  },
});
