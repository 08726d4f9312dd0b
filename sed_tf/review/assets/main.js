// The review page: its head, and the sections that follow the address.
import { follow } from "address";
import { byId, note } from "dom";
import { showLegend } from "drawing";
import "models";
import { count } from "numbers";
import "pointer";
import { showPrecision } from "precision";
import { showQueue } from "queue";
import { telling } from "server";
import { onState, refreshState, state } from "state";
import "verdicts";
import { view } from "viewer";

view.height = innerHeight < 700 || innerWidth < 600 ? 170 : 240;
byId("stage").style.setProperty("--spectrogram", `${view.height}px`);
showLegend({ detection: "", accepted: "", rejected: "", doubt: "", checked: "", labelled: "" });
onState(() => {
  byId("title").textContent = `Review of ${state.audio}`;
  document.title = `${byId("title").textContent} · sed-tf`;
  byId("subtitle").textContent = [
    count(state.recordings, "recording"),
    state.current ? `model ${state.current}` : "no model",
    `${count(state.verdicts, "verdict")} in ${state.verdicts_file}`,
  ].join(" · ");
  byId("notes").replaceChildren(...state.notes.map((text) => note(text)));
});

telling(async () => {
  await refreshState();
  await follow((place) => {
    showPrecision();
    return showQueue(place);
  });
})();
