// What each list holds under the address's filters.
import { DATA, chosenClass } from "data";
import { clock, count, duration, whole } from "numbers";

const LISTS = {
  false_alarm: { name: "False alarms", order: "Most confident first: often forgotten labels." },
  miss: { name: "Misses", order: "Lowest probability first: often wrong labels." },
  edge: { name: "Early or late", order: "Brief errors at the ends of hits, longest first." },
  hit: { name: "Hits", order: "Most confident first." },
  detection: {
    name: DATA.scores ? "Unchecked" : "Detections",
    order: DATA.scores ? "Detections where the labels do not say, which no score counts."
      : "Most confident first.",
  },
  recordings: { name: "Recordings", order: "Only recordings with an excerpt are listed." },
};

export const TABS = Object.keys(LISTS).filter((list) => {
  if (list === "detection") return !DATA.scores || DATA.lists.detection.totals.length;
  return list === "recordings" || DATA.scores;
});

const sum = (values) => values.reduce((a, b) => a + b, 0);

function recordingsList(label) {
  const firsts = new Map(DATA.excerpts.map(({ recording }, index) => [recording, index]).reverse());
  const rows = DATA.recordings.flatMap(({ name, seconds, density, context }, index) => {
    const own = density.filter(([, of]) => label === null || of === label);
    if (!firsts.has(index) || (label !== null && !own.length)) return [];
    const counted = (list) => sum(own.map(([of, , , marks]) => (of === list ? marks : 0)));
    const summary = DATA.scores
      ? `✕ ${counted("false_alarm")}\u2003○ ${counted("miss")}\u2003✓ ${counted("hit")}`
      : count(counted("detection"), "detection");
    return [{ texts: [name, duration(seconds), summary, context], excerpt: firsts.get(index) }];
  });
  const all = label === null && rows.length === DATA.all_recordings;
  return { rows, count: rows.length, about: all ? "" : LISTS.recordings.order };
}

function marksList(list, label, pair) {
  const fits = (item) => label === null || item.label === label;
  const totals = pair ? [pair] : DATA.lists[list].totals.filter(fits);
  const total = sum(totals.map((item) => item.count));
  const rows = DATA.lists[list].rows
    .filter((mark) => fits(mark) && (!pair || mark.labelled_as === pair.labelled))
    .slice(0, DATA.listed)
    .map((mark) => ({
      mark,
      excerpt: mark.excerpt,
      texts: [mark.label, mark.probability?.toFixed(3) ?? "-", DATA.recordings[mark.recording].name,
        `${clock(mark.onset)} · ${duration(mark.offset - mark.onset)}`],
    }));
  const missing = rows.filter((row) => row.excerpt === null).length;
  const about = [
    LISTS[list].order,
    `${duration(sum(totals.map((item) => item.seconds)))} in all.`,
    rows.length < total && `The first ${rows.length} of ${whole(total)} are listed.`,
    missing && `The ${missing} in grey have no excerpt.`,
  ];
  return { rows, count: total, about: total ? about.filter(Boolean).join(" ") : "" };
}

// A list's `title`, `rows`, full `count`, `about` text and the confused `pair` that it is cut to.
export function listAt(place, list) {
  const label = chosenClass(place);
  const pair = list === "false_alarm" &&
    DATA.confusions.find(({ detected, labelled }) => detected === label && labelled === place.on);
  const content = list === "recordings" ? recordingsList(label) : marksList(list, label, pair);
  return { ...content, list, label, pair, title: LISTS[list].name };
}

// The address's list, or else the first that has rows.
export function chosenList(place) {
  if (TABS.includes(place.list)) return listAt(place, place.list);
  const lists = TABS.map((list) => listAt(place, list));
  return lists.find(({ rows }) => rows.length) ?? lists[0];
}
