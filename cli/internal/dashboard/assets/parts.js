// Pieces that several views share.

import { h } from "./dom.js";
import { when } from "./format.js";

// section has a title and any controls beside it.
export function section(title, controls, ...content) {
  return h("section.card", { "data-key": title }, h("div.toolbar", h("h2", title), controls), content);
}

export function table(columns, items, keyOf, cellsOf) {
  return h("table",
    h("thead", h("tr", columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", items.map((item) => h("tr", { "data-key": keyOf(item) }, cellsOf(item).map((cell) => h("td", cell))))));
}

// facts lists the terms that have a value.
export function facts(terms) {
  return h("dl", Object.entries(terms).map(([term, value]) => value && [h("dt", term), h("dd", value)]));
}

// reason says where and why an app stands as it does on a cluster.
export const reason = ({ layer, message }) => [layer, message].filter(Boolean).join(": ");

// askButton goes with the age of an answer that is not live. It is never disabled, which would drop the focus.
export function askButton(question, ask, label) {
  return [
    question?.answered && h("span.quiet", "asked ", when(question.answered)),
    h("button", { onclick: () => question?.pending || ask() }, question?.pending ? "Asking…" : question ? "Ask again" : label),
  ];
}

export const problem = (question) => question?.error && h("p.problem", question.error);
