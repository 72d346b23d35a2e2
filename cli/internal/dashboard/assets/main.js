// Draws the page from the fleet and the route, and connects its controls.

import { appList, fleetLink } from "./app-list.js";
import { appView } from "./app-view.js";
import { clusterPanel } from "./cluster-panel.js";
import { banners, connection } from "./connection.js";
import { byId, show } from "./dom.js";
import { fleetView } from "./fleet-view.js";
import { follow, isOld } from "./fleet.js";
import { keepCursor, listenToGrid } from "./grid-input.js";
import { drawGrid } from "./grid.js";
import { drawWith, redraw } from "./redraw.js";
import { adjust, go, route } from "./route.js";
import { restoreTheme, switchTheme } from "./theme.js";

function draw() {
  document.title = `${route.cluster ?? route.app ?? "Fleet"} · Towline`;
  document.body.classList.toggle("old", isOld());
  show(byId("connection"), connection());
  show(byId("banners"), banners());
  show(byId("fleet-link"), fleetLink());
  show(byId("apps"), appList(byId("find-app").value));
  if (byId("find").value !== (route.find ?? "")) byId("find").value = route.find ?? "";

  const view = route.app ? appView(route.app) : fleetView();
  show(byId("overview"), view.overview);
  show(byId("grid-note"), view.note);
  drawGrid(view);
  keepCursor();
  show(byId("details"), view.details);
  drawPanel();
}

let opener;

// The panel takes the focus as it opens, and closePanel gives it back.
function drawPanel() {
  const panel = byId("cluster");
  const opening = panel.hidden && route.cluster;
  panel.hidden = !route.cluster;
  show(panel, route.cluster && clusterPanel(route.cluster, closePanel));
  if (opening) {
    opener = document.activeElement;
    panel.focus();
  }
}

function closePanel() {
  go({ cluster: "" });
  opener?.focus();
}

function shortcut(event) {
  if (byId("confirm").open || event.target.matches("input, select")) return;
  if (event.key === "Escape" && route.cluster) closePanel();
  if (event.key === "/") {
    event.preventDefault();
    byId("find").focus();
  }
}

byId("skip").onclick = () => byId("grid").focus();
byId("theme").onclick = switchTheme;
byId("find-app").oninput = redraw;
byId("find").oninput = ({ target }) => adjust({ find: target.value });
byId("group").onchange = ({ target }) => adjust({ group: target.value });
addEventListener("keydown", shortcut);
listenToGrid();
restoreTheme();
drawWith(draw);
follow();
