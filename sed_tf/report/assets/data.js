// What Python wrote into the page, and the parts of the address that several sections follow.
import { byId } from "dom";

export const DATA = JSON.parse(byId("data").textContent);

export const LABELS = [...new Set([
  ...(DATA.scores?.classes.map((row) => row.name) ?? []),
  ...Object.values(DATA.lists).flatMap(({ totals }) => totals.map(({ label }) => label)),
])].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));

// The chosen class, or null for all.
export const chosenClass = (place) => (LABELS.includes(place.class) ? place.class : null);

// The changes to the address that choose a class, or all with null, and start its list afresh.
export const toClass = (name) => ({ class: name, on: null, row: null, excerpt: null });
