// Everything about the selected table.

import { durationChart, lagChart } from "./charts.js";
import { byId, html, showText, update } from "./dom.js";
import { CONDITIONS, clock, count, duration, size } from "./formatting.js";

export function drawPanel(table, details, tab) {
  byId("panel").hidden = !table;
  if (!table) return;
  showText(byId("title"), table.table);
  showText(byId("condition"), CONDITIONS[table.condition]);
  byId("condition").className = `badge ${table.condition}`;
  showText(byId("notice"), notice(table));
  byId("notice").className = table.last_error ? "failing" : "waiting";
  update(byId("facts"), facts(table), (pairs) =>
    pairs.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
  for (const button of byId("tabs").children) button.setAttribute("aria-selected", button.dataset.tab === tab);

  const [lag, durations] = [byId("lag-chart"), byId("duration-chart")];
  if (!details) {
    for (const chart of [lag, durations]) chart.replaceChildren();
    update(byId("tab"), null, () => []);
    return;
  }
  lag.replaceChildren(lagChart(lag.clientWidth, details.advances, details.now, table.allowed_lag));
  durations.replaceChildren(durationChart(durations.clientWidth, details.refreshes, details.now));
  if (tab === "history") update(byId("tab"), details.refreshes, history);
  else update(byId("tab"), explained(details.explanation, tab), (text) => [html("pre", {}, text)]);
}

function notice(table) {
  return [
    table.last_error,
    table.state === "suspended" && `It is suspended until: dbt-dynamic resume ${table.table}`,
    table.waiting_for && `It waits for ${table.waiting_for}.`,
    ...table.needs_dbt.map(({ name, reason }) => `Only a dbt run updates ${name}: ${reason}.`),
    table.kept_rows && `Frozen rows that an earlier definition made: ${count(table.kept_rows)}.`,
    table.orphan && `It is an orphan: ${table.orphan}. To drop it: dbt-dynamic drop --orphans`,
    table.late_rows && `${count(table.late_rows)} changes to frozen rows wait for a backfill.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function facts(table) {
  return [
    ["Lag", duration(table.lag_seconds)],
    ["Target lag", table.target_lag ?? "none"],
    ["Mode", table.mode],
    ["Rows", count(table.rows)],
    ["State size", size(table.state_bytes)],
  ];
}

function history(refreshes) {
  if (!refreshes.length) return [html("p", { class: "quiet" }, "There are no refreshes yet.")];
  const headings = ["Started", "Action", "Rows", "Took", "Reason"].map((text) => html("th", {}, text));
  const rows = [...refreshes].reverse().map((refresh) =>
    html(
      "tr",
      {},
      html("td", {}, clock(refresh.started_at)),
      html("td", { class: `action ${refresh.action}` }, refresh.action),
      html("td", {}, `+${count(refresh.rows_inserted)} −${count(refresh.rows_deleted)}`),
      html("td", {}, duration(refresh.seconds)),
      html("td", { class: "reason" }, refresh.reason),
    ),
  );
  return [html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows))];
}

function explained(explanation, tab) {
  if (explanation.error) return explanation.error;
  if (tab !== "plan") return explanation[tab] || "This table keeps no state.";
  const reasons = explanation.reasons.map((reason) => `Not incremental: ${reason}`);
  const sources = Object.entries(explanation.sources).map(([source, method]) => `Reads ${source} by ${method}`);
  return [...reasons, ...sources, "", explanation.plan].join("\n");
}
