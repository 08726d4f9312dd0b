// Drawing on a canvas in CSS pixels.
export const INK = "#1b2430", MUTED = "#566273";
export const FONT = getComputedStyle(document.body).fontFamily;

// Size a canvas for the screen's pixels, clear it, and return its context.
export function surface(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: `12px ${FONT}`, textBaseline: "middle" });
}

// Text too wide for `room` loses its middle, as names often differ at the end.
export function write(pen, text, x, y, align, colour = MUTED, room = Infinity) {
  Object.assign(pen, { fillStyle: colour, textAlign: align });
  const letters = [...text];
  let keep = Math.min(letters.length >> 1, 20);
  for (; keep && pen.measureText(text).width > room; keep--) {
    text = `${letters.slice(0, keep).join("")}…${letters.slice(-keep).join("")}`;
  }
  pen.fillText(text, x, y);
}

export function box(pen, colour, ...rectangle) {
  pen.fillStyle = colour;
  pen.fillRect(...rectangle);
}

export function stroke(pen, colour, points, dashes = []) {
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...point));
  pen.strokeStyle = colour;
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

// Call `draw`, keeping what it paints inside the rectangle.
export function clipped(pen, rectangle, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(...rectangle);
  pen.clip();
  draw();
  pen.restore();
}
