// Talking to the app, and telling the user how it went.
import { byId } from "dom";

async function request(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("sed-tf review has stopped, so nothing more is saved. Start it again");
  });
  const body = await response.json().catch(() => ({ detail: "the app failed; see its terminal" }));
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  return request(`${path}?${new URLSearchParams(given)}`);
}

export const post = (path, body = {}) => request(path,
  { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

let fading = 0;
// Errors stay until the next message or a click.
export function tell(text, failed = false) {
  clearTimeout(fading);
  Object.assign(byId("message"), { textContent: text, hidden: false, className: failed ? "failed" : "" });
  if (!failed) fading = setTimeout(() => (byId("message").hidden = true), 5000);
}
byId("message").onclick = () => (byId("message").hidden = true);

// An event handler that shows its error to the user.
export const telling = (action) => async (...rest) => {
  try {
    await action(...rest);
  } catch (error) {
    tell(`Not done: ${error.message}.`, true);
  }
};
