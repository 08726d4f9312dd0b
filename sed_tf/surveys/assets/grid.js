// The survey's totals, gathered into columns of days and rows of hours.
export const DATA = JSON.parse(document.getElementById("data").textContent);
export const HOURS = 24;
const LONGEST_GAP = 31; // In days. A longer time with no audio becomes a break in the axis.

// Whether each cell is at the site. A site of null stands for all.
const at = (site) => (cell) => site === null || DATA.cells.site[cell] === site;
const sum = (values) => values.reduce((total, value) => total + value, 0);

// About `most` columns at most. Each is {first, last} in days from 1970, or null for a break.
export function columnsOf(site, most) {
  const days = [...new Set(DATA.cells.day.filter((_, cell) => at(site)(cell)))];
  const runs = [];
  for (const day of days.sort((a, b) => a - b)) {
    if (runs.length && day - runs.at(-1).last <= LONGEST_GAP) runs.at(-1).last = day;
    else runs.push({ first: day, last: day });
  }
  const step = Math.ceil(sum(runs.map(({ first, last }) => last - first + 1)) / most);
  return runs.flatMap(({ first, last }) => [null,
    ...Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, i) =>
      ({ first: first + i * step, last: Math.min(first + (i + 1) * step - 1, last) }))]).slice(1);
}

// A class's totals: for each column and hour, which is null with no audio, and for each hour.
export function gather(kind, site, columns) {
  const columnOf = new Map();
  columns.forEach((column, index) => {
    for (let day = column?.first; day <= column?.last; day++) columnOf.set(day, index);
  });
  const boxes = columns.map(() => Array(HOURS).fill(null)), hours = Array(HOURS).fill(null);
  const totalsOf = (cell) => [boxes[columnOf.get(DATA.cells.day[cell])], hours].map((row) =>
    row[DATA.cells.hour[cell]] ??= { events: 0, active: 0, recorded: 0 });
  const here = at(site);
  DATA.cells.recorded.forEach((seconds, cell) => {
    if (here(cell)) for (const totals of totalsOf(cell)) totals.recorded += seconds ?? NaN;
  });
  kind.cells.forEach((cell, i) => {
    for (const totals of here(cell) ? totalsOf(cell) : []) {
      totals.events += kind.events[i];
      totals.active += kind.active[i];
    }
  });
  return { boxes, hours };
}

export const totalOf = (kind, site, field) =>
  sum(kind[field].filter((_, i) => at(site)(kind.cells[i])));

// NaN if some recording's length is not known.
export const recordedAt = (site) =>
  sum(DATA.cells.recorded.filter((_, cell) => at(site)(cell)).map((seconds) => seconds ?? NaN));
