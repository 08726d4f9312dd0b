// The app's state: classes, models and the running job. It is asked for again and again.
import { get } from "server";

const listeners = [];
let timer = 0;

export const state = { classes: [], models: [], revision: -1 };

// Call `listener` with the state as it was before, each time that it has changed.
export const onState = (listener) => listeners.push(listener);

export async function refreshState() {
  clearTimeout(timer);
  try {
    const before = { ...state };
    Object.assign(state, await get("state"));
    if (JSON.stringify(before) !== JSON.stringify(state)) listeners.forEach((call) => call(before));
  } finally {
    clearTimeout(timer);
    // A stopped app is reported when the user next asks something of it.
    const again = () => refreshState().catch(() => {});
    timer = setTimeout(again, state.job?.state === "running" ? 500 : 4000);
  }
}

export const classNames = () => state.classes.map(({ name }) => name);
export const chosenClass = (place) => (classNames().includes(place.class) ? place.class : null);
