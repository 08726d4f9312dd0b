// Retraining, the project's models, and two of them side by side.
import { byId, html, muted, showOptions, showTable } from "dom";
import { count } from "numbers";
import { get, post, telling } from "server";
import { onState, refreshState, state } from "state";

const KINDS = { given: "the model that you gave", round: "retrained", thresholds: "a copy with new thresholds" };
let turn = 0;

const posting = (path, body) => telling(async () => {
  await post(path, body);
  await refreshState();
});

// One cell of the comparison. `good` is the sign of a change for the better.
function change({ all, old, new: now }, good) {
  if (!all) return "-";
  const kind = ["worse", "same", "better"][Math.sign(now - old) * good + 1];
  return [html("span", { class: kind, title: kind }, `${old} → ${now}`), " ", muted(`of ${all}`)];
}

const showComparison = telling(async () => {
  const mine = ++turn, [old, current] = [byId("rival").value, state.current];
  if (!old || !current) return;
  byId("comparison-note").textContent = "Comparing…";
  const rows = await get("comparison", { old, new: current });
  if (mine !== turn) return;
  const total = (kind) => Object.fromEntries(["all", "old", "new"].map((key) =>
    [key, rows.reduce((sum, row) => sum + row[kind][key], 0)]));
  const all = { label: "All classes", accepted: total("accepted"), rejected: total("rejected") };
  showTable(byId("comparison"), ["Class", "Accepted ones found", "Rejected ones still detected"],
    [all, ...rows].map((row) => [row.label, change(row.accepted, 1), change(row.rejected, -1)]));
  byId("comparison").hidden = !rows.length;
  const number = all.accepted.all + all.rejected.all;
  byId("comparison-note").textContent = number
    ? `${old} → ${current}, on ${count(number, "verdict")} that neither was trained on${number < 30 ? ", which is few" : ""}. ` +
      "A model tends to repeat the detections that it asked about, right or wrong."
    : "There are no verdicts yet that neither was trained on. Review other recordings, and compare again.";
});

function showModels() {
  const { models, current } = state;
  byId("models").replaceChildren(...models.map(({ name, kind, folder }) => html("li", {},
    html("span", {}, html("b", {}, name), `, ${KINDS[kind]}`, muted(folder)),
    name === current ? html("span", { class: "in-use" }, "In use")
      : html("button", { onclick: posting("model", { name }) }, "Use"))));
  // A first model that was made here can be left for the table, or for no model.
  if (current && !models.some(({ kind }) => kind === "given")) {
    byId("models").prepend(html("li", {}, html("span", {}, "No model, as at the start"),
      html("button", { onclick: posting("model", { name: null }) }, "Use")));
  }
  const others = models.filter(({ name }) => name !== current);
  const parent = models.find(({ name }) => name === current)?.parent;
  byId("compare").hidden = !current || !others.length;
  showOptions(byId("rival"), others.map(({ name }) => [name, name]), parent ?? others.at(-1)?.name);
  showComparison();
}

function aboutRetraining({ verdicts, models, earlier_labels: earlier, held_out: heldOut }) {
  return [
    `On ${count(verdicts, "verdict")}${earlier ? ` and your labels of ${count(earlier, "recording")}` : ""}.`,
    heldOut && `That includes the ${heldOut} that the last round held out.`,
    !earlier && (models.some(({ kind }) => kind === "given")
      ? "Give the model's own labels with --labels, so that it does not forget them."
      : "A model must also learn what is not your class, so mark a few stretches as fully checked."),
  ].filter(Boolean).join(" ");
}

function showJob({ job, scanned, rows }) {
  const running = job?.state === "running", failed = job?.state === "failed";
  byId("job").hidden = !running && !failed && scanned;
  byId("job").classList.toggle("failed", failed);
  byId("job-step").textContent = running ? `${job.name}: ${job.step.toLowerCase() || "starting"}`
    : `${job?.name} ${failed ? "failed" : "was stopped"}`;
  byId("job-detail").textContent = job?.detail ?? "";
  byId("job-progress").hidden = byId("stop").hidden = !running;
  byId("resume").hidden = running || scanned;
  if (running && job.share !== null) byId("job-progress").value = job.share;
  else byId("job-progress").removeAttribute("value");
  byId("retrain").disabled = running || !rows;
  byId("retrain-note").textContent = aboutRetraining(state);
}

byId("retrain").onclick = posting("retrain");
byId("stop").onclick = posting("stop");
byId("resume").onclick = () => posting("model", { name: state.current })();
byId("rival").onchange = byId("compare-again").onclick = showComparison;
onState((before) => {
  showJob(state);
  if (before.current !== state.current || before.models.length !== state.models.length) showModels();
});
