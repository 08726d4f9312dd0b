// The strip above the spectrogram: the whole recording, its marks, and where its excerpts lie.
import { INK, box, surface, write } from "canvas";
import { DATA } from "data";
import { byId } from "dom";
import { KINDS, scale } from "drawing";
import { duration } from "numbers";
import { view } from "viewer";

const HEIGHT = 26, ROWS_HEIGHT = 18;
const ROWS = DATA.scores ? ["false_alarm", "miss", "hit"] : ["detection"];
const recording = () => DATA.recordings[view.excerpt.recording];
const siblings = () => DATA.excerpts.filter((other) => other.recording === view.excerpt.recording);

// `label` is the class to show, or null for all.
export function drawOverview(label) {
  const { seconds, density } = recording(), { gutter, width } = view;
  const pen = surface(byId("overview"), byId("overview").clientWidth, HEIGHT);
  const x = scale(view, 0, seconds), binSeconds = seconds / DATA.overview_bins;
  const bar = (colour, start, end, top, height) =>
    box(pen, colour, x(start), top, Math.max(x(end) - x(start), 3), height);
  write(pen, `All ${duration(seconds)}`, gutter - 6, HEIGHT / 2, "right");
  box(pen, "#edf0f4", gutter, 0, width - gutter, ROWS_HEIGHT);
  const height = ROWS_HEIGHT / ROWS.length;
  for (const [kind, of, bin, marks] of density) {
    if (!ROWS.includes(kind) || (label !== null && of !== label)) continue;
    pen.globalAlpha = 1 - 0.5 ** marks;
    const top = ROWS.indexOf(kind) * height;
    bar(KINDS[kind].colour, bin * binSeconds, (bin + 1) * binSeconds, top + 0.5, height - 1);
  }
  pen.globalAlpha = 1;
  siblings().forEach(({ start, end }) => bar("#a9b4c2", start, end, ROWS_HEIGHT + 2, 5));
  bar(INK, view.start, view.end, ROWS_HEIGHT + 2, 5);
}

// The index of the recording's excerpt that is nearest to a pixel column of the strip.
export function nearestExcerpt(column) {
  const x = scale(view, 0, recording().seconds);
  const away = ({ start, end }) => Math.abs(x((start + end) / 2) - column);
  return DATA.excerpts.indexOf(siblings().reduce((a, b) => (away(b) < away(a) ? b : a)));
}
