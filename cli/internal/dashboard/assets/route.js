// What the user has chosen. It lives in the address, so that Back, a reload and a second tab all work.

import { redraw } from "./redraw.js";

// route has any of app, cluster, state, group and find.
export let route;

export function href(changes) {
  return "#" + new URLSearchParams(Object.entries({ ...route, ...changes }).filter(([, value]) => value));
}

export function go(changes) {
  location.hash = href(changes);
}

// adjust is go for a change too small for the browser's history.
export function adjust(changes) {
  history.replaceState(null, "", href(changes));
  read();
}

function read() {
  route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  redraw();
}

addEventListener("hashchange", read);
read();
