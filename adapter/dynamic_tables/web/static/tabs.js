// A table's history, plan and SQL.

import { byId, html, showText, update } from "./dom.js";
import { clock, count, duration } from "./formatting.js";

const buttons = [...byId("tabs").children];
let [current, details] = [buttons[0], null];

export function drawTabs(newDetails) {
  details = newDetails;
  for (const button of buttons) {
    button.setAttribute("aria-selected", button === current);
    button.tabIndex = button === current ? 0 : -1;
  }
  showText(byId("tab-merge"), details?.explanation.mode === "full" ? "Rebuild SQL" : "Merge SQL");
  byId("tab").setAttribute("aria-labelledby", current.id);
  const { tab } = current.dataset;
  if (!details) update(byId("tab"), null, () => []);
  else if (tab === "history") update(byId("tab"), details.refreshes, history);
  else update(byId("tab"), explained(details.explanation, tab), (text) => [html("pre", {}, text)]);
}

function choose(button) {
  current = button;
  drawTabs(details);
  button.focus();
  byId("tab").scrollTo(0, 0);
}

for (const [place, button] of buttons.entries()) {
  const targets = { ArrowLeft: place - 1, ArrowRight: (place + 1) % buttons.length, Home: 0, End: -1 };
  button.addEventListener("click", () => choose(button));
  button.addEventListener("keydown", (event) => {
    if (!(event.key in targets) || event.altKey) return;
    event.preventDefault();
    choose(buttons.at(targets[event.key]));
  });
}

function history(refreshes) {
  if (!refreshes.length) return [html("p", { class: "quiet" }, "There are no refreshes yet.")];
  const headings = ["Started", "Action", "Rows", "Took", "Reason"].map((text) => html("th", {}, text));
  const newestFirst = refreshes.toReversed();
  const repeats = ({ action, reason }, place) => action === "failed" && reason === newestFirst[place - 1]?.reason;
  const rows = newestFirst.map((refresh, place) =>
    html(
      "tr",
      {},
      html("td", {}, clock(refresh.started_at)),
      html("td", { class: `action ${refresh.action}` }, refresh.action),
      html("td", {}, `+${count(refresh.rows_inserted)} −${count(refresh.rows_deleted)}`),
      html("td", {}, duration(refresh.seconds)),
      html("td", { class: "reason" }, repeats(refresh, place) ? "the same error" : refresh.reason),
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
