// Line charts, drawn at their real size so that the text stays legible on any screen.
import { svg } from "dom";
import { ticks, whole } from "numbers";

export const BLUE = "#0b62b0", ORANGE = "#c8490a", GREY = "#566273";
const LEFT = 54, RIGHT = 16, TOP = 22, BOTTOM = 40;
const painters = new Map();
const resizes = new ResizeObserver((entries) => {
  // Painting changes the holder's height, which must not happen inside this callback.
  requestAnimationFrame(() => entries.forEach(({ target }) => painters.get(target)()));
});

// Draw axes into `holder`, and call `paint` with functions that draw on them.
export function chart(holder, axes, paint) {
  painters.set(holder, () => {
    if (!holder.clientWidth) return;
    const plot = plotArea(holder.clientWidth, axes);
    paint(plot);
    holder.replaceChildren(plot.node);
  });
  painters.get(holder)();
  resizes.observe(holder);
}

function plotArea(width, { xName, yName, xMin = 0, xMax = 1, yMax = 1, yText = whole, height = 250 }) {
  const x = (value) => LEFT + ((value - xMin) / (xMax - xMin)) * (width - LEFT - RIGHT);
  const y = (value) => height - BOTTOM - (value / yMax) * (height - BOTTOM - TOP);
  const centre = (xMin + xMax) / 2;
  const node = svg("svg", { width, height, role: "img", "aria-label": `${yName} against ${xName}` });
  const add = (tag, ...rest) => node.appendChild(svg(tag, ...rest));
  const text = (left, top, anchor, words, more) =>
    add("text", { x: left, y: top, "text-anchor": anchor, ...more }, words);
  const points = (xs, ys) => xs.flatMap((at, i) => (ys[i] === null ? [] : [`${x(at)},${y(ys[i])}`]));

  text(x(centre), height - 4, "middle", xName);
  text(-y(yMax / 2), 12, "middle", yName, { transform: "rotate(-90)" });
  for (const at of ticks(xMin, xMax, Math.min(width / 70, 10)).values) {
    add("line", { x1: x(at), x2: x(at), y1: y(0), y2: y(yMax) });
    text(x(at), y(0) + 16, "middle", whole(at));
  }
  for (const at of ticks(0, yMax, 5).values) {
    add("line", { x1: x(xMin), x2: x(xMax), y1: y(at), y2: y(at) });
    text(x(xMin) - 6, y(at) + 4, "end", yText(at));
  }
  return {
    node,
    line: (xs, ys, stroke, dashes = "") =>
      add("polyline", { points: points(xs, ys).join(" "), stroke, "stroke-dasharray": dashes }),
    band: (xs, lows, highs, fill) => add("polygon", {
      points: [...points(xs, lows), ...points(xs, highs).reverse()].join(" "), fill, opacity: 0.18,
    }),
    dot: (atX, atY, fill, r = 4) => atY === null || add("circle", { cx: x(atX), cy: y(atY), r, fill }),
    upright(atX, words) {
      add("polyline", { points: points([atX, atX], [0, yMax]).join(" "), class: "upright" });
      text(x(atX), TOP - 7, atX > centre ? "end" : "start", words);
    },
  };
}
