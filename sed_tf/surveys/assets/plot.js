// One class's card: a map of hours by dates, and beside it a bar for each hour of the day.
import { MUTED, box, stroke, surface, write } from "canvas";
import { html, muted } from "dom";
import { HOURS, columnsOf, gather } from "grid";
import { clamp, count, duration, whole } from "numbers";

const HEIGHT = 270, LEFT = 44, TOP = 6, ROW = 10, GAP = 10, DATE_WIDTH = 84;
const NONE = "#dfe4ea", RAMP = [[255, 226, 138], [240, 128, 60], [176, 42, 98], [52, 16, 92]];
// A few seconds of a recording that spill into an hour can have any rate, so they set no scale.
const LEAST_SHARE = 0.1;

const date = (day) => new Date(day * 86400e3).toISOString().slice(0, 10);
const time = (hour) => `${String(hour).padStart(2, "0")}:00`;
const figure = (value) => (value < 100 ? String(+value.toPrecision(2)) : whole(Math.round(value)));

function colour(share) {
  const place = clamp(share, 0, 1) * (RAMP.length - 1);
  const low = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[low].map((value, i) => value + (RAMP[low + 1][i] - value) * (place - low))})`;
}

// The top of the scale for some totals, and whether any lies above it.
function scaleOf(totals, measure) {
  const filled = totals.filter(Boolean), highest = (some) =>
    some.reduce((most, each) => Math.max(most, measure.of(each) || 0), 0);
  const usual = filled.map((each) => each.recorded).sort((a, b) => a - b)[filled.length >> 1];
  const all = highest(filled);
  const most = highest(filled.filter((each) => !(each.recorded < LEAST_SHARE * usual))) || all;
  return { most, exceeded: all > most };
}

function drawDates(pen, columns, step, right) {
  let free = 0;
  columns.forEach((column, i) => {
    const x = LEFT + i * step, middle = x + step / 2, bottom = TOP + HOURS * ROW;
    if (!column) return stroke(pen, MUTED, [[middle, TOP], [middle, bottom]], [2, 3]);
    const centre = Math.max(middle, DATE_WIDTH / 2);
    if (centre - DATE_WIDTH / 2 < free || centre + DATE_WIDTH / 2 > right) return;
    stroke(pen, MUTED, [[middle, bottom], [middle, bottom + 4]]);
    write(pen, date(column.first), centre, bottom + 14, "center");
    free = centre + DATE_WIDTH / 2;
  });
}

function describe(when, totals) {
  if (!totals) return `${when}: no audio`;
  const audio = totals.recorded ? ` in ${duration(totals.recorded)} of audio` : "";
  const active = totals.active ? `, active for ${duration(totals.active)}` : "";
  return `${when}: ${count(totals.events, "event")}${active}${audio}`;
}

function showKey(key, { most, exceeded }, measure) {
  const swatch = (background, kind = "") =>
    html("i", { class: kind, style: `background: ${background}` });
  const ramp = `linear-gradient(to right, ${RAMP.map((each) => `rgb(${each})`)})`;
  key.replaceChildren(html("span", {}, swatch("#fff"), "no audio"),
    html("span", {}, swatch(NONE), "no events"),
    html("span", {}, swatch(ramp, "ramp"),
      `up to ${figure(most)}${measure.unit}${exceeded ? ", or more" : ""}`));
}

function draw({ canvas, key, reading }, kind, site, measure) {
  const width = canvas.clientWidth, barsWidth = clamp(width / 7, 56, 110);
  const mapWidth = width - LEFT - GAP - barsWidth, barsLeft = width - barsWidth;
  const columns = columnsOf(site, mapWidth / 2), step = mapWidth / columns.length;
  const { boxes, hours } = gather(kind, site, columns), pen = surface(canvas, width, HEIGHT);
  const scale = scaleOf(boxes.flat(), measure), tallest = scaleOf(hours, measure).most;
  const edge = (i) => Math.round(LEFT + i * step), seam = step >= 8 ? 1 : 0;
  boxes.forEach((column, i) => column.forEach((totals, hour) => {
    if (!totals) return;
    const value = measure.of(totals);
    box(pen, value ? colour(value / scale.most) : NONE,
      edge(i), TOP + hour * ROW, edge(i + 1) - edge(i) - seam, ROW - seam);
  }));
  hours.forEach((totals, hour) => {
    const y = TOP + hour * ROW;
    if (hour % 3 === 0) write(pen, time(hour), LEFT - 6, y, "right");
    if (!totals) return;
    box(pen, NONE, barsLeft, y, barsWidth, ROW - 1);
    box(pen, MUTED, barsLeft, y, barsWidth * Math.min(measure.of(totals) / tallest, 1), ROW - 1);
  });
  pen.strokeStyle = NONE;
  pen.strokeRect(LEFT - 0.5, TOP - 0.5, mapWidth + 1, HOURS * ROW + 1);
  drawDates(pen, columns, step, barsLeft + GAP);
  write(pen, "all dates", width, TOP + HOURS * ROW + 14, "right");
  showKey(key, scale, measure);
  canvas.onpointerdown = canvas.onpointermove = ({ offsetX, offsetY }) => {
    const hour = clamp(Math.floor((offsetY - TOP) / ROW), 0, HOURS - 1);
    const i = Math.max(Math.floor((offsetX - LEFT) / step), 0), column = columns[i];
    const days = column && [...new Set([column.first, column.last])].map(date).join(" to ");
    reading.textContent = i >= columns.length ? describe(`All dates, ${time(hour)}`, hours[hour])
      : column ? describe(`${days}, ${time(hour)}`, boxes[i][hour]) : "Over a month with no audio";
  };
}

// The card for a class, and a function that draws it once it is on the page.
export function plot(kind, site, measure, totals) {
  const parts = {
    canvas: html("canvas", { role: "img", "aria-label": `${kind.name} by hour and date` }),
    key: html("p", { class: "key muted" }, "\u00a0"),
    reading: html("p", { class: "reading muted" }, "Point at an hour for its figures."),
  };
  const card = html("section", { class: "card stack" },
    html("h2", {}, kind.name, muted(totals)), parts.canvas, parts.key, parts.reading);
  return { card, draw: () => draw(parts, kind, site, measure) };
}
