// The grid by pointer and by keyboard. It is one stop for Tab, and the arrow keys move a cursor inside it.

import { byId } from "./dom.js";
import { cellOf } from "./grid.js";
import { go, route } from "./route.js";

const grid = byId("grid");
const tip = byId("tip");

let cursor;

export function listenToGrid() {
  grid.onclick = ({ target }) => open(target.closest(".cell"));
  grid.onpointerover = ({ target }) => label(target.closest(".cell"));
  grid.onpointerleave = grid.onblur = () => label(null);
  grid.onfocus = () => grid.matches(":focus-visible") && moveTo(current());
  grid.onkeydown = (event) => {
    const cell = current();
    if (!cell || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") open(cell);
    else if (Object.hasOwn(moves, event.key)) moveTo(moves[event.key](cell) ?? cell);
    else return;
    event.preventDefault();
  };
}

// keepCursor follows a drawing, which may have replaced or removed the cursor's cell.
export function keepCursor() {
  if (cursor?.isConnected) return;
  grid.removeAttribute("aria-activedescendant");
  if (!grid.matches(":focus-visible")) return;
  label(null);
  moveTo(current());
}

const current = () => cellOf(cursor?.dataset.name) ?? cellOf(route.cluster) ?? first(grid);

const first = (box) => box?.querySelector(".cell");
const last = (box) => box?.lastChild.lastChild;
const nextBox = (cell) => cell.closest(".group").nextSibling;
const previousBox = (cell) => cell.closest(".group").previousSibling;

const moves = {
  ArrowRight: (cell) => cell.nextSibling ?? first(nextBox(cell)),
  ArrowLeft: (cell) => cell.previousSibling ?? last(previousBox(cell)),
  ArrowDown: (cell) => inColumn(cell, "nextSibling") ?? first(nextBox(cell)),
  ArrowUp: (cell) => inColumn(cell, "previousSibling") ?? last(previousBox(cell)),
  PageDown: (cell) => first(nextBox(cell)),
  PageUp: (cell) => first(previousBox(cell)),
  Home: () => first(grid),
  End: () => last(grid.lastChild),
};

function inColumn(cell, direction) {
  let other = cell[direction];
  while (other && other.offsetLeft !== cell.offsetLeft) other = other[direction];
  return other;
}

function moveTo(cell) {
  if (!cell) return;
  cursor?.classList.remove("cursor");
  cursor = cell;
  cell.classList.add("cursor");
  grid.setAttribute("aria-activedescendant", cell.id);
  cell.scrollIntoView({ block: "nearest" });
  label(cell);
}

function open(cell) {
  if (!cell) return;
  moveTo(cell);
  label(null);
  go({ cluster: cell.dataset.name });
}

// label names a cell that is too small to hold its name.
function label(cell) {
  tip.hidden = !cell?.matches(".mark");
  if (tip.hidden) return;
  tip.textContent = cell.ariaLabel;
  const { left, top } = cell.getBoundingClientRect();
  tip.style.translate = `${Math.min(left, innerWidth - tip.offsetWidth - 8)}px ${top - tip.offsetHeight - 6}px`;
}
