// The page's state lives in its address, so that reload, Back and a copied link all keep it.
let render = null;

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// Change some of the state, without showing it. A value of null removes its key.
export function remember(changes, { newEntry = false } = {}) {
  const kept = Object.entries({ ...place(), ...changes }).filter(([, value]) => value !== null);
  const hash = `#${new URLSearchParams(kept)}`;
  if (hash === (location.hash || "#")) return;
  history[newEntry ? "pushState" : "replaceState"](null, "", hash);
}

// Change some of the state and show it. Back undoes the change, if it is a `newEntry`.
export function go(changes, { newEntry = true } = {}) {
  remember(changes, { newEntry });
  return render(place());
}

// Show the address's state now, and whenever it changes.
export function follow(show) {
  render = show;
  addEventListener("popstate", () => render(place()));
  return render(place());
}
