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
  const { value, error, isLate } = members.follow(["apps", app.namespace, app.name, "clusters"], app);
  const unknown = Boolean(fleet.hub.down || error);
  const removals = [...fleet.removals.values()].filter((r) => r.kind === "FleetApplication" && `${r.namespace}/${r.name}` === id);
  return {
    overview: [title(app), tiles(app.status.summary), removals.map(heldRemoval), rollout(app.status)],
    clusters: () => (value ? cells(app.status, value.clusters ?? [], unknown) : []),
    basis: [app, value, unknown],
    note: error || isLate || !value
      ? h("div.toolbar", problem(members) ?? h("p.quiet", "Waiting for the hub."), askButton(members, () => members.ask()))
      : shortfall(app.status, value.clusters ?? []),
    details: [attention(app.status), history(app.status), drift(app)],
  };
}

// The answer lacks the clusters that were never given the app, of which the status names the worst.
const named = (status, answer) => new Map([...(status.clusters ?? []), ...answer].map((c) => [c.name, c]));

// cells lets what is known live overrule the answer.
function cells(status, answer, unknown) {
  return [...named(status, answer).values()].map((c) => {
    const live = fleet.clusters.get(c.name);
    const stale = c.state !== "Skipped" && (unknown || (live && live.link !== "Connected"));
    return { ...live, ...c, ...(stale && { state: "Stale", layer: "" }) };
  });
}

function shortfall(status, answer) {
  const missing = answer.length < status.summary.selected && status.summary.selected - named(status, answer).size;
  return missing > 0 && h("p.quiet", `Not shown: ${count(missing, "selected cluster")} that the hub has not given this app.`);
}

function title(app) {
  const unpinned = app.status.conditions?.find((c) => c.type === "Pinned" && c.status === "False");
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
      !(app.status.rollout?.message && app.message.endsWith(app.status.rollout.message)) && app.message,
    ].filter(Boolean).join(" · ")),
    unpinned && h("p", h("b", "Not pinned: "), unpinned.message));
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
    clusters, (c) => c.name, (c) => [h("a", { href: href({ cluster: c.name }) }, c.name), badge(c.state), c.since && when(c.since), reason(c)]));
}

function history({ history, revision, stableRevision }) {
  if (!history?.length) return null;
  return section("History", null, table(["Revision", "Outcome", "Created", "Sources", "Notes"], history, (r) => r.number, (r) => [
    [h("b", r.number), r.number === revision && h("span.chip", "current"), r.number === stableRevision && h("span.chip", "stable")],
    badge(r.phase),
    when(r.created),
    pins(r),
    [r.copyOf && `Copy of revision ${r.copyOf}.`, r.restorable && "Restorable.", r.message].filter(Boolean).join(" "),
  ]));
}
