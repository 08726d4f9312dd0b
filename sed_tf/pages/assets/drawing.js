// Painting the spectrogram and the lanes under it. `view` is the viewer's state.
import { FONT, INK, MUTED, box, clipped, stroke, surface, write } from "canvas";
import { byId, html } from "dom";
import { clock, ticks } from "numbers";
import { player } from "player";

export const AXIS = 20, LANE = 32;
const BAR = 12, GREEN = "#0a7d6c", ORANGE = "#c8490a", PURPLE = "#8e2fa8";
// Kinds differ in fill and sign as well as in colour. A `wash` shades the whole lane.
export const KINDS = {
  hit: { name: "Hit", colour: GREEN, sign: "✓", fill: "solid" },
  false_alarm: { name: "False alarm", colour: ORANGE, sign: "✕", fill: "hatched" },
  miss: { name: "Miss", colour: PURPLE, sign: "○", fill: "hollow" },
  detection: { name: "Detection", colour: "#0b62b0", sign: "", fill: "solid" },
  unknown: { name: "Not checked", colour: "#56627338", fill: "wash" },
  accepted: { name: "Accepted", colour: GREEN, sign: "✓", fill: "solid" },
  rejected: { name: "Rejected", colour: ORANGE, sign: "✕", fill: "hatched" },
  doubt: { name: "Doubt", colour: PURPLE, sign: "?", fill: "hollow" },
  checked: { name: "Fully checked", colour: "#0a7d6c30", fill: "wash" },
  labelled: { name: "Earlier label", colour: MUTED, sign: "", fill: "solid" },
};
const SHADES = 64;
const COLOURS = [[10, 12, 34], [62, 28, 110], [168, 52, 112], [243, 130, 62], [253, 244, 190]];
const PALETTE = Array.from({ length: SHADES }, (_, shade) => {
  const at = (shade / SHADES) * (COLOURS.length - 1), low = Math.floor(at);
  const mixed = COLOURS[low].map((value, i) => value + (COLOURS[low + 1][i] - value) * (at - low));
  return [...mixed, 255];
});

// A canvas with a pixel for each frame and band. `shades` runs along one band after another.
export function spectrogramImage(shades, bands) {
  const frames = shades.length / bands, image = new ImageData(frames, bands);
  shades.forEach((shade, i) => {
    const row = bands - 1 - Math.floor(i / frames);
    image.data.set(PALETTE[shade], 4 * (row * frames + (i % frames)));
  });
  const canvas = html("canvas", { width: frames, height: bands });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// The pixel column of a time, while `start` to `end` fills the view's width.
export const scale = (view, start = view.start, end = view.end) => (time) =>
  view.gutter + ((time - start) / (end - start)) * (view.width - view.gutter);

function drawBar(pen, kind, x, y, width) {
  const { colour, sign, fill } = KINDS[kind], solid = fill === "solid";
  if (fill === "wash") return box(pen, colour, x, y + BAR + 1 - LANE, width, LANE);
  return clipped(pen, [x, y, width, BAR], () => {
    box(pen, solid ? colour : "#fff", x, y, width, BAR);
    for (let at = x - BAR; fill === "hatched" && at < x + width; at += 4) {
      stroke(pen, colour, [[at, y + BAR], [at + BAR, y]]);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: 3, font: `bold 10px ${FONT}` });
    pen.strokeRect(x, y, width, BAR);
    if (width < 15) return;
    if (!solid) box(pen, "#fff", x + width / 2 - 6, y + 1.5, 12, BAR - 3);
    write(pen, sign, x + width / 2, y + BAR / 2 + 0.5, "center", solid ? "#fff" : colour);
  });
}

// The chosen mark's ends, and the place that is playing.
function drawCursors(pen, view, height, colour) {
  const x = scale(view);
  clipped(pen, [view.gutter, 0, view.width, height], () => {
    for (const time of view.mark ? [view.mark.onset, view.mark.offset] : []) {
      stroke(pen, colour, [[x(time), 0], [x(time), height]], [3, 3]);
    }
    if (player.node) box(pen, colour, x(player.time()), 0, 2, height);
  });
}

export function drawSpectrogram(view) {
  const { width, height, gutter, excerpt, mark } = view, { image, band_hz: bandHz } = excerpt;
  const pen = surface(byId("spectrogram"), width, height + AXIS), x = scale(view);
  clipped(pen, [gutter, 0, width, height], () => {
    pen.drawImage(image, x(excerpt.start), 0, x(excerpt.end) - x(excerpt.start), height);
    if (!view.onedit || !mark) return;
    // Handles to drag. At the ends of the excerpt they move inside, to stay in sight.
    box(pen, "#fff", Math.max(x(mark.onset) - 6, x(excerpt.start)), height - 28, 6, 28);
    box(pen, "#fff", Math.min(x(mark.offset), x(excerpt.end) - 6), height - 28, 6, 28);
  });
  for (const share of [0.05, 0.275, 0.5, 0.725, 0.95]) {
    const band = Math.floor(share * bandHz.length), hz = bandHz[band];
    const text = hz < 1000 ? `${Math.round(hz)} Hz` : `${+(hz / 1000).toPrecision(3)} kHz`;
    write(pen, text, gutter - 6, height * (1 - (band + 0.5) / bandHz.length), "right");
  }
  const { step, values } = ticks(view.start, view.end, Math.max((width - gutter) / 80, 2));
  const digits = Math.max(-Math.floor(Math.log10(step)), 0);
  for (const time of values) {
    box(pen, MUTED, x(time), height, 1, 4);
    if (x(time) < width - 24) write(pen, clock(time, digits), x(time), height + 12, "center");
  }
  drawCursors(pen, view, height, "#fff");
}

function drawProbabilities(pen, view, lane, top) {
  const { start, end } = view.excerpt, hop = (end - start) / lane.probabilities.length;
  const x = scale(view), y = (share) => top + LANE - BAR - 2 - share * (LANE - BAR - 4);
  const first = Math.max(Math.floor((view.start - start) / hop), 0), points = [[view.gutter, y(0)]];
  lane.probabilities.subarray(first, Math.ceil((view.end - start) / hop)).forEach((value, i) => {
    const time = start + (first + i) * hop;
    points.push([x(time), y(value / 255)], [x(time + hop), y(value / 255)]);
  });
  stroke(pen, "#6c87a8", [...points, [view.width, y(0)]]);
  pen.fillStyle = "#6c87a850";
  pen.fill();
  const level = y(lane.threshold);
  stroke(pen, "#8793a3", [[view.gutter, level], [view.width, level]], [2, 4]);
}

export function drawLanes(view) {
  const { width, gutter, excerpt: { lanes } } = view, height = Math.max(lanes.length * LANE, 1);
  const pen = surface(byId("lanes"), width, height), x = scale(view);
  lanes.forEach((lane, row) => {
    const top = row * LANE, chosen = lane.name === view.mark?.label;
    box(pen, chosen ? "#e8f1fb" : row % 2 ? "#fff" : "#f6f8fa", 0, top, width, LANE);
    pen.font = `${chosen ? "bold " : ""}13px ${FONT}`;
    const ink = lane.marks.length ? INK : MUTED;
    write(pen, lane.name, gutter - 6, top + LANE / 2, "right", ink, gutter - 8);
    clipped(pen, [gutter, top, width, LANE], () => {
      if (lane.probabilities) drawProbabilities(pen, view, lane, top);
      for (const mark of lane.marks.filter((m) => m.offset > view.start && m.onset < view.end)) {
        const left = Math.max(x(mark.onset), gutter - 4), right = Math.min(x(mark.offset), width + 4);
        drawBar(pen, mark.kind, left, top + LANE - BAR - 1, Math.max(right - left, 2));
      }
    });
  });
  drawCursors(pen, view, height, INK);
}

// `meanings` has, for each kind to explain, the words that follow its name.
export function showLegend(meanings) {
  byId("legend").replaceChildren(...Object.entries(meanings).map(([kind, meaning]) => {
    const canvas = html("canvas");
    drawBar(surface(canvas, 30, BAR), kind, 0, 0, 30);
    return html("span", {}, canvas, KINDS[kind].name + meaning);
  }));
}
