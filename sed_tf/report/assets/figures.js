// Scores, the class table and the charts.

// Axes from 0, and functions that place things on them.
function chart(width, height, xMax, yMax, xName, yName) {
  const x = (value) => 50 + (value / xMax) * (width - 66);
  const y = (value) => height - 38 - (value / yMax) * (height - 60);
  const text = (left, top, anchor, words, more) =>
    svg("text", { x: left, y: top, "text-anchor": anchor, ...more }, words);
  const box = { viewBox: `0 0 ${width} ${height}`, role: "img" };
  const node = svg("svg", { ...box, "aria-label": `${yName} against ${xName}` },
    text(x(xMax / 2), height - 4, "middle", xName),
    text(-y(yMax / 2), 12, "middle", yName, { transform: "rotate(-90)" }));
  for (const at of ticks(0, xMax, 6).values) {
    node.append(svg("line", { x1: x(at), x2: x(at), y1: y(0), y2: y(yMax) }),
      text(x(at), y(0) + 16, "middle", whole(at)));
  }
  for (const at of ticks(0, yMax, 6).values) {
    node.append(svg("line", { x1: x(0), x2: x(xMax), y1: y(at), y2: y(at) }),
      text(x(0) - 6, y(at) + 4, "end", at));
  }
  const add = (child) => node.appendChild(child);
  const line = (xs, ys, stroke, more) => {
    const points = xs.flatMap((at, i) => (ys[i] === null ? [] : [x(at), y(ys[i])])).join(" ");
    return add(svg("polyline", { points, stroke, "stroke-width": 2, ...more }));
  };
  const dot = (atX, atY, r, fill, title) =>
    add(svg("circle", { cx: x(atX), cy: y(atY), r, fill }, svg("title", {}, title)));
  const label = (atX, words, anchor, colour) =>
    add(text(x(atX), 13, anchor, words, { style: `fill: ${colour}` }));
  return { node, line, dot, label };
}

function showCurves(chosen) {
  const { node, line, dot } = chart(380, 340, 1, 1, "Recall", "Precision");
  const draw = ({ curve }, colour, more) =>
    line([0, ...curve.recall], [curve.precision[0], ...curve.precision], colour, more);
  for (const row of DATA.scores.classes.filter((row) => row.curve.recall && row !== chosen)) {
    fill(draw(row, "#b4becb", { "stroke-width": 1.2 }), { onclick: () => chooseClass(row) },
      svg("title", {}, row.name));
  }
  let note = chosen?.known ? "no labels here, so no curve" : "not a class of the model";
  if (chosen?.curve.recall) {
    const { recall, precision, threshold } = chosen.curve;
    draw(chosen, BLUE, { "stroke-width": 2.5, id: "chosen-curve" });
    recall.forEach((at, i) => dot(at, precision[i], 5, "transparent",
      `Threshold ${threshold[i]}: precision ${percent(precision[i])}, recall ${percent(at)}`));
    note = `precision ${percent(chosen.point[1])}, recall ${percent(chosen.point[0])}`;
    dot(...chosen.point, 5, ORANGE, note);
  }
  byId("curves").replaceChildren(node);
  byId("curve-note").replaceChildren(html("b", {}, chosen.name), `: ${note}`);
  for (const row of DATA.scores.classes) row.node.classList.toggle("chosen", row === chosen);
}

function chooseClass(row) {
  showCurves(row);
  filterList(row.name);
}

function showClasses({ classes, columns }) {
  for (const row of classes) {
    const button = html("button", { title: row.name, onclick: () => chooseClass(row) }, row.name);
    row.node = html("tr", {},
      html("th", { scope: "row" }, button, row.known ? "" : muted(" not in the model")),
      ...row.cells.map(([, text]) => html("td", {}, text)));
  }
  const body = html("tbody", {}, ...classes.map((row) => row.node));
  const sort = (column) => {
    const sign = heads[column].ariaSort === "ascending" ? -1 : 1;
    heads.forEach((head) => (head.ariaSort = null));
    heads[column].ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = (a, b) => {
      if (!column) return sign * a.name.localeCompare(b.name, undefined, { numeric: true });
      const [left, right] = [a, b].map((row) => row.cells[column - 1][0]);
      return (left === null) - (right === null) || sign * (left - right); // Undefined goes last.
    };
    body.append(...[...classes].sort(compare).map((row) => row.node));
  };
  const heads = ["Class", ...columns].map((name, column) =>
    html("th", { scope: "col" }, html("button", { onclick: () => sort(column) }, name)));
  byId("class-table").append(html("thead", {}, html("tr", {}, ...heads)), body);
  showCurves(classes.find((row) => row.curve.recall) ?? classes[0]);
}

function showScores({ headlines, polyphony, contexts, all_contexts }) {
  const tiles = ["f1_micro", "f1_macro", "f1_1sec", "segment_f1_micro", "event_f1_micro", "psds1"];
  for (const row of headlines.filter((row) => tiles.includes(row.key))) {
    const silent = row.silent && ` all silent ${row.silent}`;
    byId("tiles").append(html("div", {}, html("dt", { class: "muted" }, row.name),
      html("dd", {}, html("span", { class: "value" }, row.value), muted(silent)),
      html("dd", { class: "muted" }, row.interval && `95%: ${row.interval}`)));
  }
  const heads = ["Score", "Value", "95% interval", "All silent"];
  byId("score-table").append(
    html("thead", {}, html("tr", {}, ...heads.map((name) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, ...headlines.map((row) => html("tr", {},
      html("th", { scope: "row", class: row.name[0] === " " ? "part" : "" }, row.name.trim()),
      ...[row.value, row.interval, row.silent].map((text) => html("td", {}, text))))));
  const bar = (id, name, share, extra = "") => byId(id).append(html("span", { title: name }, name),
    html("div", { class: "bar" }, html("div", { style: `width: ${100 * share}%` })),
    html("span", {}, percent(share)), muted(extra));
  for (const { level, frames, f1_avg_frame } of polyphony) {
    bar("polyphony", `${level} at once`, f1_avg_frame, duration(frames * DATA.hop));
  }
  contexts.forEach(([name, f1]) => bar("contexts", name || "(none)", f1));
  const some = contexts.length < all_contexts ? `: ${contexts.length} of ${whole(all_contexts)}` : "";
  byId("contexts").hidden = !contexts.length;
  byId("context-note").textContent = contexts.length
    ? `Frame F1, micro, weakest first${some}.` : "These recordings have no contexts.";
}

function showHistory({ step, loss, val_loss, val_f1 }) {
  const last = Math.max(...step, 1);
  const losses = chart(620, 250, last, Math.max(...loss, ...val_loss) * 1.05 || 1, "Step", "Loss");
  const f1 = chart(620, 250, last, 1, "Step", "Frame F1");
  losses.line(step, loss, ORANGE, { "stroke-dasharray": "6 4" });
  losses.label(last * 0.8, "╌ training", "end", ORANGE);
  losses.label(last, "— validation", "end", BLUE);
  for (const [plot, values] of [[losses, val_loss], [f1, val_f1]]) {
    plot.line(step, values, BLUE);
    values.forEach((value, i) => value === null ||
      plot.dot(step[i], value, step.length > 60 ? 1.5 : 3, BLUE, `Step ${step[i]}: ${value}`));
  }
  if (DATA.best_step !== null && DATA.best_step <= last) {
    const kept = DATA.best_step;
    f1.line([kept, kept], [0, 1], MUTED, { "stroke-width": 1, "stroke-dasharray": "3 3" });
    f1.label(kept, `kept step ${whole(kept)}`, kept > last / 2 ? "end" : "start", MUTED);
  }
  byId("loss").append(losses.node);
  byId("val-f1").append(f1.node);
}

if (DATA.scores) {
  showScores(DATA.scores);
  showClasses(DATA.scores);
}
if (DATA.history) showHistory(DATA.history);
else byId("training").replaceChildren(muted("No learning curves: history.csv is missing or damaged."));
