// Building the page's elements.
export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so users' names can never be markup.
export function fill(node, attributes = {}, ...children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);
export const muted = (text) => html("span", { class: "muted" }, text);
export const note = (text, kind = "") => html("p", { class: `note ${kind}` }, text);

// A table row whose first cell is its heading. On narrow screens each cell shows its column's name.
export function tableRow(headings, [first, ...cells]) {
  return html("tr", {}, html("th", { scope: "row" }, ...[first].flat()),
    ...cells.map((cell, i) => html("td", { "data-heading": headings[i + 1] }, ...[cell].flat())));
}

export function showTable(table, headings, rows) {
  const heads = headings.map((heading) => html("th", { scope: "col" }, heading));
  table.replaceChildren(html("thead", {}, html("tr", {}, ...heads)),
    html("tbody", {}, ...rows.map((cells) => tableRow(headings, cells))));
}

// Offer [value, text] pairs in a <select>.
export function showOptions(select, pairs, chosen) {
  select.replaceChildren(...pairs.map(([value, text]) => html("option", { value }, text)));
  select.value = chosen;
}

// A large figure, with its name above and remarks below.
export const tile = (name, value, ...remarks) =>
  html("div", {}, html("dt", { class: "muted" }, name), html("dd", { class: "value" }, value),
    ...remarks.filter(Boolean).map((remark) => html("dd", { class: "muted" }, remark)));

// A row of a list of events: two texts on each of two lines.
export function listRow([name, figure, place, time], onclick) {
  return html("li", {}, html("button", { title: `${name}\n${place}`, tabindex: -1, onclick },
    html("b", {}, name), html("span", {}, figure), muted(place), muted(time)));
}

// Mark a list's current row and scroll the list, but not the page, to it.
export function markCurrent(list, index) {
  const hadFocus = list.contains(document.activeElement);
  [...list.querySelectorAll("button")].forEach((button, i) => {
    button.setAttribute("aria-current", i === index);
    button.tabIndex = i === Math.max(index, 0) ? 0 : -1;
    if (i !== index) return;
    const top = button.offsetTop, lowest = top + button.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), top);
    if (hadFocus) button.focus({ preventScroll: true });
  });
}
