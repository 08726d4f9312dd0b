// The activity page: a plot for each class, at the site and in the measure that the address names.
import { follow, go, place } from "address";
import { byId, note, showOptions } from "dom";
import { DATA, recordedAt, totalOf } from "grid";
import { count, duration } from "numbers";
import { plot } from "plot";

const MEASURES = {
  rate: { name: "Events per recorded hour", unit: " events per recorded hour",
    of: ({ events, recorded }) => 3600 * events / recorded },
  share: { name: "Share of the time active", unit: "% of the time",
    of: ({ active, recorded }) => 100 * active / recorded },
  events: { name: "Events", unit: " events", of: ({ events }) => events },
};
const measures = Number.isNaN(recordedAt(null)) ? ["events"] : Object.keys(MEASURES);

// A survey may have hundreds of classes, so each is drawn as it comes near the screen.
const undrawn = new Map();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) drawCard(target);
}, { rootMargin: "1500px" });

function drawCard(card) {
  undrawn.get(card)?.();
  undrawn.delete(card);
}

// Offer names in a <select>, after a choice of all. Returns the chosen name's place, or null.
function offer(id, all, names, chosen) {
  const index = names.indexOf(chosen);
  showOptions(byId(id), [[-1, all], ...names.map((text, i) => [i, text || "No site"])], index);
  byId(id).onchange = ({ target }) => go({ [id]: names[target.value] ?? null });
  return index < 0 ? null : index;
}

function show(state) {
  const site = offer("site", "All sites", DATA.sites, state.site);
  const only = offer("class", "All classes", DATA.classes.map((kind) => kind.name), state.class);
  const measure = measures.includes(state.measure) ? state.measure : measures[0];
  showOptions(byId("measure"), measures.map((key) => [key, MEASURES[key].name]), measure);
  const kinds = (only === null ? DATA.classes : [DATA.classes[only]]).map((kind) =>
    ({ kind, events: totalOf(kind, site, "events"), active: totalOf(kind, site, "active") }));
  const heard = kinds.filter(({ events }) => events).sort((a, b) => b.events - a.events);
  watcher.disconnect();
  undrawn.clear();
  byId("plots").replaceChildren(...heard.map(({ kind, events, active }) => {
    const totals = `${count(events, "event")}, active for ${duration(active)}`;
    const { card, draw } = plot(kind, site, MEASURES[measure], totals);
    undrawn.set(card, draw);
    watcher.observe(card);
    return card;
  }));
  const silent = kinds.filter(({ events }) => !events).map(({ kind }) => kind.name);
  byId("silent").textContent = `No events: ${silent.join(", ")}`;
  byId("silent").hidden = !silent.length;
  const recorded = recordedAt(site), sites = site === null ? DATA.sites.length : 1;
  byId("status").textContent =
    `${recorded ? `${duration(recorded)} of audio from ` : ""}${count(sites, "site")}. ${DATA.zone}`;
}

byId("notes").append(...DATA.notes.map((text) => note(text)));
byId("measure").onchange = ({ target }) => go({ measure: target.value });
addEventListener("beforeprint", () => [...undrawn.keys()].forEach(drawCard));
let width = innerWidth;
addEventListener("resize", () => {
  // Phones also resize as their address bar slides away.
  if (width !== innerWidth) show(place());
  width = innerWidth;
});
follow(show);
