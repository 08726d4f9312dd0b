// Which classes are usable, their table, and the pairs that are confused.
import { go } from "address";
import { DATA, chosenClass, toClass } from "data";
import { byId, html, muted, showTable, tableRow } from "dom";
import { playAt } from "explorer";
import { duration, percent, whole } from "numbers";

const rows = new Map(), chips = new Map();
let sortedBy = null;

const badge = ({ key, name }) => html("span", { class: `badge ${key}` }, name);

function showRatings({ ratings, classes }) {
  for (const rating of ratings) {
    const own = classes.filter((row) => row.rating === rating.key);
    for (const { name } of own) {
      const onclick = () => go(toClass(chips.get(name).matches("[aria-pressed=true]") ? null : name));
      chips.set(name, html("button", { onclick }, name));
    }
    if (own.length) {
      byId("ratings").append(html("dt", { title: rating.meaning }, badge(rating)),
        html("dd", {}, ...own.map(({ name }) => chips.get(name))));
    }
    byId("rating-meanings").append(html("dt", {}, badge(rating)), html("dd", {}, rating.meaning));
  }
}

function buildTable({ ratings, classes, columns }) {
  const headings = ["Class", "Rating", ...columns.map(({ name }) => name)];
  for (const row of classes) {
    const choose = () => {
      go(toClass(row.name));
      byId("threshold").scrollIntoView({ block: "nearest" });
    };
    const order = ratings.findIndex(({ key }) => key === row.rating);
    const node = tableRow(headings, [
      [html("button", { class: "link", onclick: choose }, row.name), muted(row.caveat)],
      badge(ratings[order]),
      ...row.cells.map(({ text, detail }) => [text, muted(detail)]),
    ]);
    rows.set(row.name, { node, values: [row.name, order, ...row.cells.map(({ value }) => value)] });
  }
  const heads = headings.map((heading, column) => {
    const onclick = () => go({ sort: sortedBy === column + 1 ? -sortedBy : column + 1 });
    return html("th", { scope: "col" }, html("button", { onclick }, heading));
  });
  byId("class-table").append(html("thead", {}, html("tr", {}, ...heads)), html("tbody"));
  byId("column-meanings").append(...columns.flatMap(({ name, meaning }) =>
    [html("dt", {}, name), html("dd", {}, meaning)]));
}

// `sort` counts columns from 1, and is negative for descending order.
function sortTable(sort) {
  const { tHead, tBodies: [body] } = byId("class-table"), heads = [...tHead.rows[0].cells];
  if (!heads[Math.abs(sort) - 1]) sort = 2;
  if (sort === sortedBy) return;
  sortedBy = sort;
  const column = Math.abs(sort) - 1, sign = Math.sign(sort);
  heads.forEach((head) => head.removeAttribute("aria-sort"));
  heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = ({ values: { [column]: a } }, { values: { [column]: b } }) => {
    if (!column) return sign * a.localeCompare(b, undefined, { numeric: true });
    return (a === null) - (b === null) || sign * (a - b); // Undefined goes last.
  };
  body.append(...[...rows.values()].sort(compare).map(({ node }) => node));
}

function showConfusions({ confusions, all_confusions: all, lists }) {
  const headings = ["Labelled", "Detected as", "Times", "Length", "Share of its false alarms", ""];
  showTable(byId("confusions"), headings, confusions.map(({ labelled, detected, count, seconds }) => {
    const total = lists.false_alarm.totals.find(({ label }) => label === detected);
    const onclick = () => playAt({ ...toClass(detected), list: "false_alarm", on: labelled });
    return [labelled, detected, whole(count), duration(seconds), percent(seconds / total.seconds),
      html("button", { class: "link", onclick }, "Hear examples")];
  }));
  byId("confusions").hidden = !all;
  byId("confusion-note").textContent = all
    ? "False alarms that lie on a label of another class, longest first" +
      (all > confusions.length ? `: ${confusions.length} of ${whole(all)} pairs.` : ".")
    : "No false alarm lies on a label of another class.";
}

export function showClasses(place) {
  if (sortedBy === null) {
    showRatings(DATA.scores);
    buildTable(DATA.scores);
    showConfusions(DATA);
  }
  sortTable(Number(place.sort));
  const chosen = chosenClass(place);
  rows.forEach(({ node }, name) => node.classList.toggle("chosen", name === chosen));
  chips.forEach((chip, name) => chip.setAttribute("aria-pressed", name === chosen));
}
