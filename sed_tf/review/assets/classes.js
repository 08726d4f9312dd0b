// Choosing a class: by its digit, or by name in a dialog that can also add one.
import { byId, html } from "dom";
import { post } from "server";
import { classNames, onState, refreshState } from "state";

const DIGITS = 9;
// The classes that digits stand for. One that is chosen by name takes the least used place.
const slots = JSON.parse(sessionStorage.getItem("digits") ?? "[]"), recent = [];
let onDigit = null;

function showDigits() {
  const names = classNames(), known = slots.filter((name) => names.includes(name));
  slots.splice(0, Infinity, ...[...new Set([...known, ...names])].slice(0, DIGITS));
  sessionStorage.setItem("digits", JSON.stringify(slots));
  if (byId("digits").dataset.slots === JSON.stringify(slots)) return;
  byId("digits").dataset.slots = JSON.stringify(slots);
  byId("digits").replaceChildren(...slots.map((name, i) =>
    html("button", { title: name, onclick: (event) => onDigit(event, name) },
      html("kbd", {}, i + 1), " ", name)));
}

export function useClass(name) {
  if (!slots.includes(name)) {
    const lastUse = slots.map((other) => recent.lastIndexOf(other));
    slots[lastUse.lastIndexOf(Math.min(...lastUse))] = name;
  }
  recent.push(name);
  showDigits();
}

// Key bindings that call `action` with the event and the digit's class.
export function digitKeys(action) {
  onDigit = action;
  const keys = Array.from({ length: DIGITS }, (_, i) =>
    [i + 1, (event) => i < slots.length && action(event, slots[i])]);
  return Object.fromEntries(keys);
}

function showMatches() {
  const text = byId("class-name").value.trim(), lower = text.toLowerCase();
  const place = (name) => (name.toLowerCase() === lower ? -1 : name.toLowerCase().indexOf(lower));
  const names = classNames().filter((name) => name.toLowerCase().includes(lower))
    .sort((a, b) => place(a) - place(b));
  const buttons = names.map((name) => html("button", { value: name }, name));
  if (text && !names.some((name) => place(name) < 0)) {
    buttons.push(html("button", { value: text }, `Add the class “${text}”`));
  }
  buttons[0]?.classList.add("primary"); // Enter presses a form's first button.
  byId("class-matches").replaceChildren(...buttons);
}

// Resolves to a class, which is added if it is new, or to null if the user cancels.
export async function askClass() {
  const dialog = byId("class-dialog");
  byId("class-name").value = dialog.returnValue = "";
  showMatches();
  dialog.showModal();
  await new Promise((done) => (dialog.onclose = done));
  byId("class-name").blur();
  if (!dialog.returnValue) return null;
  const { name } = await post("classes", { name: dialog.returnValue });
  await refreshState();
  return name;
}

byId("class-name").oninput = showMatches;
onState(showDigits);
