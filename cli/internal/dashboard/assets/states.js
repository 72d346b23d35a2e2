// How a state looks. Each has a shape of its own in states.css, so that none depends on colour.

import { h } from "./dom.js";
import { number, words } from "./format.js";
import { href, route } from "./route.js";

const states = ["healthy", "progressing", "failed", "stale", "skipped"];

const shapes = new Map(Object.entries({
  healthy: ["Healthy", "Completed", "OK"],
  progressing: ["Progressing", "Soaking", "Waiting", "Removing"],
  waiting: ["AwaitingApproval", "AwaitingWindow", "Paused"],
  failed: ["Failed", "Ahead", "RolledBack", "Halted", "Broken"],
  skipped: ["Skipped", "Removed", "Pending", "Superseded"],
}).flatMap(([shape, names]) => names.map((name) => [name, shape])));

// shapeOf takes a state, a phase or a link's state. One that it does not know proves nothing, so it looks stale.
export const shapeOf = (name) => shapes.get(name) ?? "stale";

export const mark = (shape) => h("i.mark", { "data-shape": shape });

export const badge = (name, text = words(name)) => h("span.badge", mark(shapeOf(name)), text);

// tally counts clusters by shape.
export function tally(clusters) {
  const counts = Object.fromEntries(states.map((state) => [state, 0]));
  for (const cluster of clusters) counts[shapeOf(cluster.state)]++;
  return counts;
}

const parts = (counts) => ["healthy", "soaking", ...states.slice(1)].filter((state) => counts[state] > 0);

export const describe = (counts) => parts(counts).map((state) => `${number(counts[state])} ${state}`).join(", ");

// bar leaves empty as much of total as the counts do not fill.
export function bar(counts, total) {
  const rest = parts(counts).reduce((rest, state) => rest - counts[state], total);
  const part = (shape, size) => h("i", { "data-shape": shape, style: `flex-grow: ${size};` });
  return h("div.bar", { role: "img", "aria-label": describe(counts) || "none" },
    parts(counts).map((state) => part(state, counts[state])),
    (rest > 0 || !total) && part("skipped", rest || 1));
}

// tiles are the grid's legend and its filter.
export function tiles(counts) {
  return h("div.tiles", states.map((state) => {
    const chosen = route.state === state;
    return h("a.tile", {
      href: href({ state: !chosen && state }),
      title: chosen ? "Show every cluster" : `Show only ${state} clusters`,
      "aria-current": chosen && "true",
      "data-key": state,
      "data-empty": !counts[state] && "true",
    }, h("span.badge", mark(state), state), " ", h("b", number(counts[state])));
  }));
}
