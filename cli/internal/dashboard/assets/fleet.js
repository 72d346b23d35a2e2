// The page's copy of the fleet, kept up by the server's events. messages.go has their shapes.

import { redraw } from "./redraw.js";

// The server sends something every few seconds, so this much silence means that it hangs.
const silence = 8000;

export const fleet = {
  hub: { loading: true },
  clusters: new Map(),
  apps: new Map(),
  removals: new Map(),
  // version rises whenever a cluster changes.
  version: 0,
  // cutOff is true while the server does not answer.
  cutOff: false,
};

let heard = Date.now();

// now is the time by the hub's clock, which wrote every time that the page shows.
export const now = () => (fleet.hub.now ? Date.parse(fleet.hub.now) + Date.now() - heard : Date.now());

// isOld reports whether the page shows how things were, not how they are.
export const isOld = () => fleet.cutOff || Boolean(fleet.hub.lost);

export function follow() {
  const events = new EventSource("api/events");
  let watchdog;
  const lose = (retryIn) => {
    events.close();
    clearTimeout(watchdog);
    fleet.cutOff = true;
    redraw();
    setTimeout(follow, retryIn);
  };
  const watch = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => lose(0), silence);
  };
  events.onerror = () => lose(2000);
  events.onmessage = ({ data }) => {
    watch();
    apply(JSON.parse(data));
  };
  watch();
}

function apply(update) {
  heard = Date.now();
  fleet.cutOff = false;
  fleet.hub = update.hub;
  for (const kind of ["clusters", "apps", "removals"]) {
    if (update.reset) fleet[kind].clear();
    for (const [key, value] of Object.entries(update[kind] ?? {})) {
      if (value) fleet[kind].set(key, value);
      else fleet[kind].delete(key);
    }
  }
  if (update.reset || update.clusters) fleet.version++;
  redraw();
}
