// The grid of clusters. It keeps one element for each and touches only those that changed, since there may be 10,000.

import { byId, h, setChildren, show } from "./dom.js";
import { fleet } from "./fleet.js";
import { compare, count, number, words } from "./format.js";
import { filter, group, labelKeys } from "./grouping.js";
import { route } from "./route.js";
import { describe, mark, shapeOf, tally } from "./states.js";

const grid = byId("grid");

let cells = new Map();
let boxes = new Map();
let drawn = [];

export const cellOf = (name) => cells.get(name);

export function drawGrid(view) {
  const basis = [fleet.version, route.app, route.state, route.group, route.find, route.cluster, ...view.basis];
  if (basis.length === drawn.length && basis.every((item, i) => item === drawn[i])) return;
  drawn = basis;

  const all = view.clusters();
  const shown = filter(all, route.state, route.find);
  show(byId("grid-count"), shown.length < all.length ? `${number(shown.length)} of ${number(all.length)}` : number(all.length));
  drawGroupMenu(all);

  const size = shown.length <= 48 ? "card" : shown.length <= 800 ? "large" : shown.length <= 4000 ? "medium" : "small";
  if ((size === "card") !== (grid.dataset.size === "card")) cells.clear();
  if (grid.dataset.size !== size) grid.dataset.size = size;
  cells = new Map(shown.map((cluster) => [cluster.name, drawCell(cluster, size === "card")]));
  boxes = new Map(group(shown, route.group).map(([title, members]) => [title, drawBox(title, members)]));
  setChildren(grid, [...boxes.values()]);
}

function drawGroupMenu(clusters) {
  const keys = labelKeys(clusters);
  if (route.group) keys.add(route.group);
  show(byId("group"), ["", ...[...keys].sort(compare)].map((key) => h("option", { value: key, "data-key": key }, key || "nothing")));
  byId("group").value = route.group ?? "";
}

function drawBox(title, members) {
  const box = boxes.get(title) ?? h("div.group", { role: "group" }, h("div.caption", { "aria-hidden": "true" }), h("div.cells"));
  const counts = tally(members);
  box.ariaLabel = `${title || count(members.length, "cluster")}: ${describe(counts)}`;
  // Widths in proportion to the counts make the boxes of a row equally tall.
  box.style.flexGrow = members.length;
  show(box.firstChild, title && [
    h("b", { title }, title),
    h("span.quiet", number(members.length)),
    ["progressing", "failed", "stale"].map((state) => counts[state] > 0 && h("span.badge", mark(state), number(counts[state]))),
  ]);
  setChildren(box.lastChild, members.map(({ name }) => cells.get(name)));
  return box;
}

function drawCell({ name, state, link, layer }, card) {
  const cell = cells.get(name) ?? h(card ? "div.cell" : "div.cell.mark", { id: `cell-${name}`, role: "option", "data-name": name });
  const standing = [state, layer, link !== "Connected" && link !== state && link && words(link)].filter(Boolean).join(", ");
  const label = `${name}: ${standing}`;
  if (cell.ariaLabel !== label) {
    cell.ariaLabel = label;
    cell.dataset.shape = shapeOf(state);
    if (card) show(cell, mark(shapeOf(state)), h("b", name), h("span.quiet", standing));
  }
  const selected = name === route.cluster ? "true" : null;
  if (cell.ariaSelected !== selected) cell.ariaSelected = selected;
  return cell;
}
