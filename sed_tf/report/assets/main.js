// The report: its head, and the sections that follow the address.
import { follow } from "address";
import { showClasses } from "classes";
import { DATA } from "data";
import { byId, fill, note } from "dom";
import { showExplorer } from "explorer";
import { count, duration, whole } from "numbers";
import { showScores } from "scores";
import { showThreshold } from "threshold";
import { showTraining } from "training";

byId("title").textContent = `${DATA.model} on ${DATA.source}`;
document.title = `${byId("title").textContent} · sed-tf report`;
byId("subtitle").textContent = [
  "sed-tf report",
  count(DATA.all_recordings, "recording"),
  duration(DATA.seconds),
  DATA.scores ? count(DATA.scores.classes.length, "class", "es") : "no labels",
].join(" · ");
byId("front-end").textContent = `Spectrograms are the model's input: ${DATA.front_end}.`;
if (DATA.seen_recordings) {
  byId("notes").append(note(
    `Not test data: the model was trained or tuned on ${whole(DATA.seen_recordings)} of these ` +
    `${count(DATA.all_recordings, "recording")}. Expect less on new audio.`, "grave"));
}
byId("notes").append(...[...DATA.notes, ...(DATA.scores?.notes ?? [])].map((text) => note(text)));
document.querySelectorAll(".scored").forEach((node) => (node.hidden = !DATA.scores));
for (const button of document.querySelectorAll("[data-section]")) {
  fill(button, { onclick: () => byId(button.dataset.section).scrollIntoView() });
}

if (DATA.scores) showScores(DATA.scores);
showTraining(DATA.history, DATA.best_step);
follow((place) => {
  if (DATA.scores) {
    showClasses(place);
    showThreshold(place);
  }
  return showExplorer(place);
});
