// The answer of `towline why`: the chain from an app to one cluster.

import { Question } from "./api.js";
import { h } from "./dom.js";
import { fleet } from "./fleet.js";
import { askButton, problem, section } from "./parts.js";
import { mark, shapeOf } from "./states.js";

const chain = new Question("POST", 3000);

export function why(app, cluster) {
  chain.follow(["apps", app.namespace, app.name, "why", cluster], app, fleet.clusters.get(cluster));
  return section("Why", askButton(chain, () => chain.ask()),
    problem(chain),
    !chain.error && chain.value && [verdict(app, chain.value.links), h("ol.chain", chain.value.links.map(link))]);
}

function link({ name, state, message }) {
  return h("li", mark(shapeOf(state)), h("b", name), h("span.quiet", state), message && h("p.quiet", message));
}

function verdict(app, links) {
  const stop = links.find(({ state }) => state !== "OK" && state !== "Unknown");
  if (!stop) return h("p", `Every link holds for ${app.name}.`);
  return [h("p", h("b", `${stop.state} at ${stop.name}. `), stop.next), stop.run && h("pre", ["towline", ...stop.run].join(" "))];
}
