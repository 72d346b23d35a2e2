// Says how far the page can be believed.

import { h } from "./dom.js";
import { fleet, isOld } from "./fleet.js";
import { clock, when } from "./format.js";
import { badge } from "./states.js";

export function connection() {
  return [h("code.quiet", fleet.hub.server), status()];
}

function status() {
  if (isOld()) return badge("Stale", oldSince() ? h("span", "Old data, from ", when(oldSince())) : "Not connected");
  if (fleet.hub.loading) return badge("Pending", "Loading");
  if (fleet.hub.unchecked) return badge("Skipped", "Hub not checked");
  return fleet.hub.down ? badge("Stale", "Hub down") : badge("Healthy", "Live");
}

const oldSince = () => fleet.hub.lostSince ?? fleet.hub.now;

// banners hold no running age, since a screen reader would announce each tick.
export function banners() {
  const { lost, down, hidden = [] } = fleet.hub;
  const banner = (title, text) => h("p.banner", h("b", title), " ", text);
  const old = oldSince() ? `This is the fleet as it was at ${clock(oldSince())}.` : "Nothing has been read yet.";
  if (fleet.cutOff) return banner(old, "towline dashboard does not answer. If you started it again, open the address that it printed.");
  return [
    lost && banner(old, lost),
    down && banner("The hub is down, so every cluster counts as stale.", down),
    hidden.length > 0 && h("p.banner.mild", hidden.join(" ")),
  ];
}
