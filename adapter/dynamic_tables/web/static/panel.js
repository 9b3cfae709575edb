// Everything about the selected node.

import { link } from "./address.js";
import { durationChart, lagChart } from "./charts.js";
import { breakable, byId, html, showText, update } from "./dom.js";
import { count, duration, size } from "./formatting.js";
import { stateOf } from "./states.js";
import { drawTabs } from "./tabs.js";

// `details` come a moment after the node, and only for a dynamic table.
export function drawPanel(node, details, nodes) {
  byId("panel").hidden = !node;
  if (!node) return;
  const state = stateOf(node);
  byId("panel").classList.toggle("other", !state);
  update(byId("title"), node.label, breakable);
  showText(byId("condition"), state?.word ?? node.kind);
  byId("condition").className = `badge ${state?.tone ?? "unscheduled"}`;
  drawNotices(details?.notices ?? []);
  update(byId("neighbours"), neighbours(node, nodes), (lists) => lists.map(([name, list]) => term(name, ...links(list))));
  if (!state) return;
  update(byId("facts"), facts(node), (pairs) => pairs.map((pair) => term(...pair)));
  drawCharts(node, details);
  drawTabs(details);
}

// A table opens at its notices, wherever the last one was left.
export function enterPanel() {
  for (const part of [byId("panel"), byId("summary"), byId("tab")]) part.scrollTo(0, 0);
  byId("title").focus({ preventScroll: true });
}

const term = (name, ...value) => html("div", {}, html("dt", {}, name), html("dd", {}, ...value));
const links = (nodes) => nodes.flatMap((node) => [", ", link(node)]).slice(1);

// One by one, so that a notice which counts seconds leaves a selected command alone.
function drawNotices(notices) {
  const list = byId("notice");
  list.hidden = !notices.length;
  while (list.children.length > notices.length) list.lastChild.remove();
  notices.forEach((notice, place) => {
    const item = list.children[place] ?? list.appendChild(html("li", {}));
    item.className = notice.tone;
    update(item, notice, ({ parts, command }) => [
      ...parts.map((part) => (typeof part === "string" ? part : link(part))),
      ...(command ? [html("code", {}, command)] : []),
    ]);
  });
}

function neighbours(node, nodes) {
  const those = (test) => nodes.filter(test).map(({ id, label }) => ({ id, label }));
  return [
    ["Reads", those(({ id }) => node.inputs.includes(id))],
    ["Read by", those(({ inputs }) => inputs.includes(node.id))],
  ].filter(([, list]) => list.length);
}

function facts(table) {
  return [
    ["Lag", duration(table.lag_seconds)],
    ...(table.target_lag || !table.refresh_cron ? [["Target lag", table.target_lag ?? "none"]] : []),
    ...(table.refresh_cron ? [["Cron", table.refresh_cron]] : []),
    ["Mode", table.mode],
    ["Rows", count(table.rows)],
    ["State size", size(table.state_bytes)],
  ];
}

function drawCharts(table, details) {
  const [lag, durations] = [byId("lag-chart"), byId("duration-chart")];
  lag.replaceChildren(details ? lagChart(lag.clientWidth, details.advances, details.now, table.allowed_lag) : "");
  durations.replaceChildren(details ? durationChart(durations.clientWidth, details.refreshes, details.now) : "");
}
