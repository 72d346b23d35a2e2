// One cluster, beside the view that it was opened from.

import { Question } from "./api.js";
import { h } from "./dom.js";
import { fleet, now } from "./fleet.js";
import { number, when, words } from "./format.js";
import { facts, problem, reason, section } from "./parts.js";
import { href, route } from "./route.js";
import { badge } from "./states.js";
import { why } from "./why.js";

const detail = new Question("GET", 0);

export function clusterPanel(name, close) {
  // Someone with rights in a namespace alone reads no cluster, but may still ask why.
  const known = fleet.clusters.get(name);
  const cluster = known && detail.follow(["clusters", name], known).value;
  const app = fleet.apps.get(route.app);
  return [
    h("div.title", h("h1", name), known && h("span.pill", badge(known.state)), h("div.actions", h("button", { onclick: close }, "Close"))),
    known ? problem(detail) : !fleet.hub.loading && h("p.quiet", "This cluster is not enrolled, or you may not read it."),
    cluster && summary(cluster),
    app && why(app, name),
    cluster && [apps(cluster), labels(cluster)],
  ];
}

function summary({ link, connected, lastContact, notFresh, notes = [], agent, argoCD, mode, enrollment, local }) {
  const expiry = agent.certificateExpiry;
  return [
    [notFresh, ...notes].map((note) => note && h("p", note)),
    facts({
      "Link": words(link),
      "Last contact": connected ? "Connected now" : lastContact ? when(lastContact) : "None recorded",
      "Certificate": expiry && [Date.parse(expiry) < now() ? h("b.problem", "Expired ") : "Expires ", when(expiry)],
      "Agent": agent.version,
      "Argo CD": argoCD,
      "Mode": mode,
      "Enrollment": enrollment,
      "Local apps": local?.total && `${number(local.healthy ?? 0)} of ${number(local.total)} healthy`,
    }),
  ];
}

function apps({ apps = [] }) {
  return section("Apps", h("span.quiet", apps.length ? "choose one to ask why" : "none"), h("ul.rows", apps.map((app) =>
    h("li", { "data-key": app.name },
      fleet.apps.has(app.name) ? h("a", { href: href({ app: app.name }) }, app.name) : h("span", app.name),
      badge(app.state),
      h("p.quiet", [app.since && ["Since ", when(app.since), ". "], app.unclaimed && "Unclaimed. ", reason(app)])))));
}

function labels({ labels = {} }) {
  return section("Labels", null, h("div.chips", Object.entries(labels).map(([key, value]) =>
    h("a.chip", { href: href({ find: `${key}=${value}` }), title: "Show the clusters with this label" }, `${key}=${value}`))));
}
