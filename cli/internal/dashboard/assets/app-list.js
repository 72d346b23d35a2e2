// The list of apps beside every view.

import { h } from "./dom.js";
import { fleet } from "./fleet.js";
import { compare, count, words } from "./format.js";
import { href, route } from "./route.js";
import { bar, mark, shapeOf } from "./states.js";

const urgency = ["failed", "waiting", "stale", "progressing", "skipped", "healthy"];

// standing sums an app up as a shape and a few words. Only a ready app looks healthy.
export function standing({ ready, paused, status }) {
  const phase = status.rollout?.phase;
  if (fleet.hub.down) return ["stale", "Unknown"];
  if (status.heldRemoval) return ["waiting", "Removal held"];
  if (shapeOf(phase) === "failed") return ["failed", words(phase)];
  if (status.summary.failed > 0) return ["failed", "Failing"];
  // A wave stalls for want of fresh reports, which is no failure.
  if (status.conditions?.some((c) => c.type === "Stalled" && c.status === "True")) return [phase === "Stalled" ? "stale" : "failed", "Stalled"];
  if (paused) return ["waiting", "Paused"];
  if (phase && phase !== "Completed") return [shapeOf(phase), words(phase)];
  if (ready === "True") return ["healthy", "Ready"];
  return ready === "False" ? ["progressing", "Not ready"] : ["stale", "Unknown"];
}

export function fleetLink() {
  const held = fleet.removals.size;
  return h("a.entry", { href: href({ app: "", cluster: "", state: "" }), "aria-current": !route.app && "page" },
    h("b", "Fleet"), held > 0 && h("span.badge", mark("waiting"), count(held, "held removal")));
}

// appList puts first the apps that most need a person.
export function appList(find) {
  const rank = (app) => urgency.indexOf(standing(app)[0]);
  const apps = [...fleet.apps].filter(([id]) => id.includes(find.trim().toLowerCase()));
  apps.sort(([idA, a], [idB, b]) => rank(a) - rank(b) || compare(idA, idB));
  if (!apps.length) return !fleet.hub.loading && h("p.quiet", fleet.apps.size ? "No app matches." : "No apps to show.");
  return apps.map(([id, app]) => {
    const [shape, text] = standing(app);
    return h("a.entry", { href: href({ app: id, cluster: "", state: "" }), "aria-current": route.app === id && "page", "data-key": id },
      h("span.name", { title: id }, h("span.quiet", app.namespace + "/"), h("b", app.name)),
      h("span.badge", mark(shape), text),
      bar(app.status.summary, app.status.summary.selected));
  });
}
