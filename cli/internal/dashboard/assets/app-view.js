// One app: its rollout, its clusters and its history.

import { offerButton } from "./actions.js";
import { Question } from "./api.js";
import { standing } from "./app-list.js";
import { h } from "./dom.js";
import { drift } from "./drift.js";
import { fleet } from "./fleet.js";
import { count, number, pin, when } from "./format.js";
import { askButton, problem, reason, section, table } from "./parts.js";
import { heldRemoval } from "./removals.js";
import { href } from "./route.js";
import { badge, bar, describe, mark, tiles } from "./states.js";

// The status names only the worst clusters, so the grid asks the hub. Each question is a write there, hence the pause.
const members = new Question("POST", 3000);

export function appView(id) {
  const app = fleet.apps.get(id);
  if (!app) {
    const text = fleet.hub.loading ? "Reading the hub…" : "There is no such app, or you may not read it.";
    return { overview: h("div.title", h("h1", id), h("p.quiet", text)), clusters: () => [], basis: [] };
  }
  const { down } = fleet.hub;
  const { value } = members.follow(["apps", app.namespace, app.name, "clusters"], app);
  const removals = [...fleet.removals.values()].filter((r) => r.kind === "FleetApplication" && `${r.namespace}/${r.name}` === id);
  return {
    overview: [title(app), tiles(app.status.summary), removals.map(heldRemoval), rollout(app.status)],
    clusters: () => (value?.clusters ?? []).map((c) => ({ ...fleet.clusters.get(c.name), ...c, ...(down && { state: "Stale" }) })),
    basis: [value, down],
    note: members.error
      ? h("div.toolbar", problem(members), askButton(members, () => members.ask()))
      : !value && h("p.quiet", "Asking the hub…"),
    details: [attention(app.status), history(app.status), drift(app)],
  };
}

function title(app) {
  const [shape, text] = standing(app);
  const { selected, updated, leaving } = app.status.summary;
  return h("div.title",
    h("h1", h("span.quiet", app.namespace + "/"), app.name),
    h("span.badge.pill", mark(shape), text),
    h("div.actions", app.offers?.map(offerButton)),
    h("p.quiet", [
      `Placement ${app.placement}`,
      `${number(updated)} of ${count(selected, "cluster")} updated`,
      leaving > 0 && `${number(leaving)} leaving`,
      app.message !== app.status.rollout?.message && app.message,
    ].filter(Boolean).join(" · ")));
}

const pins = (revision) => revision?.sources?.map((source) => h("code.chip", { title: source.repoURL }, pin(source)));

function rollout({ rollout, history }) {
  if (!rollout) return null;
  return section("Rollout",
    h("span.quiet", `Revision ${rollout.revision} `, pins(history?.find((r) => r.number === rollout.revision))),
    h("ol.waves", rollout.waves?.map((wave) => h("li", { "data-key": wave.name, "data-phase": wave.phase },
      h("b", wave.name),
      badge(wave.phase),
      bar(wave, wave.clusters),
      h("span.quiet", [count(wave.clusters, "cluster"), describe(wave)].filter(Boolean).join(": "))))),
    rollout.message && h("p.quiet", rollout.message));
}

function attention({ clusters }) {
  if (!clusters?.length) return null;
  return section("Needs attention", h("span.quiet", "worst first"), table(["Cluster", "State", "Since", "Reason"],
    clusters.map((c) => [h("a", { href: href({ cluster: c.name }) }, c.name), badge(c.state), c.since && when(c.since), reason(c)])));
}

function history({ history, revision, stableRevision }) {
  if (!history?.length) return null;
  return section("History", null, table(["Revision", "Outcome", "Created", "Sources", "Notes"], history.map((r) => [
    [h("b", r.number), r.number === revision && h("span.chip", "current"), r.number === stableRevision && h("span.chip", "stable")],
    badge(r.phase),
    when(r.created),
    pins(r),
    [r.copyOf && `Copy of revision ${r.copyOf}.`, r.restorable && "Restorable.", r.message].filter(Boolean).join(" "),
  ])));
}
