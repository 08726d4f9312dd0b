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

const showComparison = telling(async () => {
  const mine = ++turn, [old, current] = [byId("rival").value, state.current];
  if (!old || !current) return;
  byId("comparison-note").textContent = "Comparing…";
  const rows = await get("comparison", { old, new: current });
  if (mine !== turn) return;
  const total = (kind) => Object.fromEntries(["all", "old", "new"].map((key) =>
    [key, rows.reduce((sum, row) => sum + row[kind][key], 0)]));
  const all = { label: "All classes", accepted: total("accepted"), rejected: total("rejected") };
  const cells = (tally) => ["old", "new"].map((key) => (tally.all ? `${tally[key]} of ${tally.all}` : "-"));
  const headings = ["Accepted, found by", "Rejected, still detected by"]
    .flatMap((what) => [`${what} ${old}`, `${what} ${current}`]);
  showTable(byId("comparison"), ["Class", ...headings],
    [all, ...rows].map((row) => [row.label, ...cells(row.accepted), ...cells(row.rejected)]));
  byId("comparison").hidden = !rows.length;
  const number = all.accepted.all + all.rejected.all;
  byId("comparison-note").textContent = number
    ? `On ${count(number, "verdict")} that neither was trained on${number < 30 ? ", which is few" : ""}. ` +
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

function showJob({ job, scanned, verdicts, earlier_labels: earlier, held_out: heldOut }) {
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
  byId("retrain").disabled = running || !verdicts;
  byId("retrain-note").textContent = `On ${count(verdicts, "verdict")}, and ` +
    (earlier ? `your labels of ${count(earlier, "recording")}.` : "no earlier labels: give them with --labels.") +
    (heldOut ? ` The last round held out ${count(heldOut, "verdict")} for the comparison; the next uses them.` : "");
}

byId("retrain").onclick = posting("retrain");
byId("stop").onclick = posting("stop");
byId("resume").onclick = () => posting("model", { name: state.current })();
byId("rival").onchange = byId("compare-again").onclick = showComparison;
onState((before) => {
  showJob(state);
  if (before.current !== state.current || before.models.length !== state.models.length) showModels();
});
