// The whole fleet. A view is what goes above the grid, the grid's clusters, and what goes below.

import { h } from "./dom.js";
import { fleet } from "./fleet.js";
import { count } from "./format.js";
import { heldRemoval } from "./removals.js";
import { tally, tiles } from "./states.js";

export function fleetView() {
  const size = `${count(fleet.clusters.size, "cluster")} and ${count(fleet.apps.size, "app")}`;
  return {
    overview: [
      h("div.title", h("h1", "Fleet"), h("p.quiet", fleet.hub.loading ? "Reading the hub…" : size)),
      tiles(tally(fleet.clusters.values())),
      [...fleet.removals.values()].map(heldRemoval),
    ],
    clusters: () => [...fleet.clusters].map(([name, cluster]) => ({ name, ...cluster })),
    basis: [],
    note: !fleet.hub.loading && !fleet.clusters.size && h("p.quiet", "No clusters to show."),
  };
}
