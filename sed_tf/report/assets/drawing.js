// Painting the spectrogram, the lanes and the overview. `view` holds the frames in sight.
const SPECTROGRAM = 150, AXIS = 20, LANE = 32, BAR = 11, OVERVIEW = 26;
const GUTTER = clamp(24 + 8 * Math.max(...LABELS.map((name) => name.length)), 90, 190);
const FONT = getComputedStyle(document.body).fontFamily;

// Size a canvas for the screen's pixels, and clear it.
function surface(canvas, height, width = canvas.clientWidth) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return [Object.assign(pen, { font: `11px ${FONT}`, textBaseline: "middle" }), width];
}

function write(pen, text, x, y, align, colour = MUTED, room = Infinity) {
  Object.assign(pen, { fillStyle: colour, textAlign: align });
  const letters = [...text]; // The middle gives way, as names often differ at the end.
  let keep = Math.min(letters.length >> 1, 20);
  for (; keep && pen.measureText(text).width > room; keep--) {
    text = `${letters.slice(0, keep).join("")}…${letters.slice(-keep).join("")}`;
  }
  pen.fillText(text, x, y);
}

function box(pen, colour, ...rectangle) {
  pen.fillStyle = colour;
  pen.fillRect(...rectangle);
}

function stroke(pen, colour, points, dashes = []) {
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...point));
  pen.strokeStyle = colour;
  pen.setLineDash(dashes);
  pen.stroke();
}

function spectrogramImage({ shades, bands }) {
  const stops = [[10, 12, 34], [62, 28, 110], [168, 52, 112], [243, 130, 62], [253, 244, 190]];
  const palette = Array.from({ length: 64 }, (_, shade) => {
    const at = (shade / 64) * 4, low = Math.floor(at);
    return [...stops[low].map((value, i) => value + (stops[low + 1][i] - value) * (at - low)), 255];
  });
  const frames = shades.length / bands, image = new ImageData(frames, bands);
  shades.forEach((shade, i) => {
    const row = bands - 1 - Math.floor(i / frames);
    image.data.set(palette[shade], 4 * (row * frames + (i % frames)));
  });
  const canvas = html("canvas", { width: frames, height: bands });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Hits are solid, false alarms hatched and misses hollow, each with a sign of its own.
function drawMark(pen, kind, x, y, width, signed) {
  const { colour, sign } = KINDS[kind], solid = kind === "hit" || kind === "detection";
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, BAR);
  pen.clip();
  box(pen, solid ? colour : "#fff", x, y, width, BAR);
  for (let at = x - BAR; kind === "false_alarm" && at < x + width; at += 4) {
    stroke(pen, colour, [[at, y + BAR], [at + BAR, y]]);
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: 3, font: `bold 10px ${FONT}` });
  pen.strokeRect(x, y, width, BAR);
  if (signed && width > 14) {
    if (!solid) box(pen, "#fff", x + width / 2 - 6, y + 1.5, 12, BAR - 3);
    write(pen, sign, x + width / 2, y + BAR / 2 + 0.5, "center", solid ? "#fff" : colour);
  }
  pen.restore();
}

const placing = (view, width) => (frame) =>
  GUTTER + ((frame - view.start) / (view.stop - view.start)) * (width - GUTTER);

function drawCursors(pen, view, x, height, colour) {
  for (const frame of view.mark ? [view.mark.start, view.mark.stop] : []) {
    if (x(frame) >= GUTTER) stroke(pen, colour, [[x(frame), 0], [x(frame), height]], [3, 3]);
  }
  if (player.node && x(player.frame()) >= GUTTER) box(pen, colour, x(player.frame()), 0, 2, height);
}

function drawSpectrogram(view) {
  const [pen, width] = surface(byId("spectrogram"), SPECTROGRAM + AXIS);
  const { image, bands, first } = view.excerpt, x = placing(view, width);
  pen.drawImage(image, view.start, 0, view.stop - view.start, bands,
    GUTTER, 0, width - GUTTER, SPECTROGRAM);
  for (const share of [0.05, 0.275, 0.5, 0.725, 0.95]) {
    const band = Math.floor(share * bands), hz = DATA.band_hz[band];
    const text = hz < 1000 ? `${Math.round(hz)} Hz` : `${(hz / 1000).toFixed(1)} kHz`;
    write(pen, text, GUTTER - 8, SPECTROGRAM * (1 - (band + 0.5) / bands), "right");
  }
  const [from, to] = [view.start, view.stop].map((frame) => (first + frame) * DATA.hop);
  const { step, values } = ticks(from, to, Math.max((width - GUTTER) / 80, 1));
  for (const time of values) {
    const at = x(time / DATA.hop - first), digits = Math.max(-Math.floor(Math.log10(step)), 0);
    box(pen, MUTED, at, SPECTROGRAM, 1, 4);
    if (at < width - 24) write(pen, clock(time, digits), at, SPECTROGRAM + 12, "center");
  }
  drawCursors(pen, view, x, SPECTROGRAM, "#fff");
}

function drawLanes(view) {
  const { lanes } = view.excerpt, height = Math.max(lanes.length * LANE, 1);
  const [pen, width] = surface(byId("lanes"), height), x = placing(view, width);
  lanes.forEach((lane, row) => {
    const top = row * LANE, y = (share) => top + LANE - BAR - 2 - share * (LANE - BAR - 5);
    const chosen = lane === view.mark?.lane;
    box(pen, chosen ? "#e8f1fb" : row % 2 ? "#fff" : "#f6f8fa", 0, top, width, LANE);
    pen.font = `${chosen ? "bold " : ""}13px ${FONT}`;
    const ink = lane.marks.length ? INK : MUTED;
    write(pen, lane.name, GUTTER - 8, top + LANE / 2, "right", ink, GUTTER - 12);
    pen.save();
    pen.beginPath();
    pen.rect(GUTTER, top, width, LANE);
    pen.clip();
    if (lane.probabilities) {
      const first = Math.floor(view.start), points = [[GUTTER, y(0)]];
      lane.probabilities.subarray(first, Math.ceil(view.stop)).forEach((value, i) =>
        points.push([x(first + i), y(value / 255)], [x(first + i + 1), y(value / 255)]));
      stroke(pen, "#6c87a8", [...points, [width, y(0)]]);
      pen.fillStyle = "#6c87a850";
      pen.fill();
      stroke(pen, "#8793a3", [[GUTTER, y(lane.threshold)], [width, y(lane.threshold)]], [2, 4]);
      pen.setLineDash([]);
    }
    for (const mark of lane.marks.filter((m) => m.stop > view.start && m.start < view.stop)) {
      const left = Math.max(x(mark.start), GUTTER - 4), right = Math.min(x(mark.stop), width + 4);
      drawMark(pen, mark.kind, left, top + LANE - BAR - 1, Math.max(right - left, 2), !mark.edge);
    }
    pen.restore();
  });
  drawCursors(pen, view, x, height, INK);
}

// The whole recording: a row of density for each kind, over the excerpts that the report holds.
function drawOverview(view) {
  const { excerpt } = view, { frames, bins, counts } = DATA.recordings[excerpt.recording];
  const [pen] = surface(byId("overview"), OVERVIEW), width = byId("lanes").clientWidth;
  const x = placing({ start: 0, stop: frames }, width), rows = OVERVIEW - 8;
  const span = (start, stop) => [x(start), Math.max(x(stop) - x(start), 3)];
  write(pen, `All ${duration(frames * DATA.hop)}`, GUTTER - 8, OVERVIEW / 2, "right");
  box(pen, "#edf0f4", GUTTER, 0, width - GUTTER, rows);
  USED_KINDS.forEach((kind, row) => {
    const most = Math.max(...counts[kind].map(([, number]) => number));
    const height = rows / USED_KINDS.length;
    for (const [bin, number] of counts[kind]) {
      const [left, size] = span((bin * frames) / bins, ((bin + 1) * frames) / bins);
      pen.globalAlpha = 0.25 + (0.75 * number) / most;
      box(pen, KINDS[kind].colour, left, row * height + 0.5, size, height - 1);
    }
  });
  pen.globalAlpha = 1;
  for (const other of DATA.excerpts.filter((other) => other.recording === excerpt.recording)) {
    const [left, size] = span(other.first, other.first + other.frames);
    box(pen, "#a9b4c2", left, rows + 2, size, 5);
  }
  const [left, size] = span(excerpt.first + view.start, excerpt.first + view.stop);
  box(pen, INK, left, rows + 2, size, 5);
  pen.strokeStyle = INK;
  pen.strokeRect(left, 0.5, size, rows + 6);
}

for (const kind of USED_KINDS) {
  const canvas = html("canvas"), meaning = {
    false_alarm: ": detected only", miss: ": labelled only", hit: ": both", detection: "",
  };
  drawMark(surface(canvas, BAR, 30)[0], kind, 0, 0, 30, true);
  byId("legend").append(canvas, html("span", {}, KINDS[kind].name + meaning[kind]));
}
byId("legend").append(muted("Above each: probability, and the threshold dotted"));
