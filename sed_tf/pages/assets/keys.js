// Shortcuts that work wherever the focus is, except where it needs the key itself.
function needsKey(target, key) {
  if (target.matches("input:not([type=range], [type=checkbox]), dialog *")) return true;
  if (target.matches("input[type=checkbox], summary")) return key === " ";
  return target.matches("select, input[type=range]") && key.startsWith("arrow");
}

// `actions` maps lower-case key names to functions. One that returns false leaves its key alone.
export function bindKeys(actions) {
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || needsKey(event.target, key)) return;
    if (Object.hasOwn(actions, key) && actions[key](event) !== false) event.preventDefault();
  });
  // Firefox would also press the focused button, when Space comes up.
  addEventListener("keyup", (event) => {
    if (event.key === " " && event.target.matches("button:not(dialog *)")) event.preventDefault();
  });
}
