// The buttons that change something. Each asks first.

import { request } from "./api.js";
import { byId, h, show } from "./dom.js";
import { isOld } from "./fleet.js";

const looks = { promote: "primary", resume: "primary", abort: "danger", approve: "danger" };

const label = ({ verb }) => verb[0].toUpperCase() + verb.slice(1);

export function offerButton(offer) {
  return h(`button.${looks[offer.action.verb] ?? "plain"}`,
    { "data-key": offer.action.verb, "aria-disabled": isOld() && "true", onclick: () => isOld() || confirmThenTake(offer) },
    label(offer.action));
}

// The offer is the one that was on the page at the click, so a yes never applies to what has changed since.
function confirmThenTake({ action, question }) {
  show(byId("confirm-title"), `${label(action)}?`);
  show(byId("confirm-question"), question);
  show(byId("confirm-yes"), label(action));
  byId("confirm-yes").className = looks[action.verb] ?? "primary";
  // Not on the dialog's close event, which waits for a frame and so may come after the next question has opened.
  byId("confirm-yes").onclick = () => take(action);
  byId("confirm").showModal();
}

let expiry;

// A refusal stays on the page until it is dismissed.
async function take(action) {
  const dismiss = () => show(byId("notice"));
  const say = (...text) => {
    clearTimeout(expiry);
    show(byId("notice"), h("p", text), h("button", { onclick: dismiss }, "Dismiss"));
  };
  try {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(action) };
    say((await request(["actions"], options)).message);
    expiry = setTimeout(dismiss, 10000);
  } catch (error) {
    say(h("b.problem", `${label(action)} failed. `), error.message);
  }
}
