// Removals that wait for approval.

import { offerButton } from "./actions.js";
import { h } from "./dom.js";
import { count, some } from "./format.js";
import { mark } from "./states.js";

export function heldRemoval(removal) {
  const name = [removal.namespace, removal.name].filter(Boolean).join("/");
  return h("section.card.held", { "data-key": `${removal.kind}/${name}` },
    h("div.toolbar",
      h("h2.badge", mark("waiting"), `Removal held on ${count(removal.count, "cluster")}`),
      h("span.quiet", `${removal.kind} ${name}`),
      removal.offer ? offerButton(removal.offer) : h("span", "Approved; waiting for the hub")),
    h("p", removal.message),
    h("p.quiet", some(removal.clusters, removal.count)));
}
