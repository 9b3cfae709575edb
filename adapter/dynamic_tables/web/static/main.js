// Asks the runner for news every second, and draws it.

import { byId, html, showText, update } from "./dom.js";
import { drawGraph } from "./graph.js";
import { drawPanel } from "./panel.js";
import { drawSessions } from "./sessions.js";
import { CONDITIONS, duration } from "./formatting.js";

const POLL_MILLISECONDS = 1000;
const NEAREST = { block: "nearest", inline: "nearest" };
const state = {
  overview: null,
  details: null,
  detailsOf: null,
  revealed: null,
  tab: "history",
  isCutOff: false,
  showsSessions: false,
};

// The selection is in the address, so that a link can point at a table.
const selectedId = () => new URLSearchParams(location.hash.slice(1)).get("table");
const select = (id) => (location.hash = id ? new URLSearchParams({ table: id }) : "");

async function fetchJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

async function load() {
  const id = selectedId();
  try {
    const overview = await fetchJson("api/overview");
    const exists = overview.tables.some((table) => table.id === id);
    const details = exists ? await fetchJson(`api/table?${new URLSearchParams({ id })}`) : null;
    Object.assign(state, { overview, details, detailsOf: id, isCutOff: false });
  } catch {
    state.isCutOff = true;
  }
  draw();
}

function draw() {
  const { overview, isCutOff } = state;
  document.body.classList.toggle("cut-off", isCutOff);
  showText(byId("problem"), isCutOff ? "The runner does not answer. This is what it last reported." : overview?.problem);
  if (!overview) return;
  drawHeader(overview);
  drawSessions(overview.server, state.showsSessions);
  const id = selectedId();
  const search = byId("filter").value.trim().toLowerCase();
  const found = overview.tables.filter((table) => table.table.toLowerCase().includes(search));
  const absence = search ? "No table has that name." : "There are no dynamic tables yet. They appear after dbt run.";
  showText(byId("empty"), found.length ? null : absence);
  drawGraph(found, id, select);
  const selected = overview.tables.find((table) => table.id === id);
  drawPanel(selected, state.detailsOf === id ? state.details : null, state.tab);
  // The panel takes half of the graph's room, and a link may point far down a large graph.
  if (state.revealed !== id) document.querySelector('.card[aria-pressed="true"]')?.scrollIntoView(NEAREST);
  state.revealed = id;
}

function drawHeader({ database, activity, activity_seconds: seconds, tables }) {
  document.title = `${database} · Dynamic tables`;
  showText(byId("database"), database);
  showText(byId("activity"), activity !== "idle" && seconds > 2 ? `${activity} for ${duration(seconds)}` : activity);
  const counts = Object.keys(CONDITIONS).map((key) => [key, tables.filter((t) => t.condition === key).length]);
  update(byId("counts"), counts, () =>
    counts.filter(([, n]) => n).map(([key, n]) => html("li", { class: `badge ${key}` }, `${n} ${CONDITIONS[key]}`)),
  );
}

async function poll() {
  if (!document.hidden || !state.overview) await load();
  setTimeout(poll, POLL_MILLISECONDS);
}

addEventListener("hashchange", () => {
  draw();
  load();
});
addEventListener("keydown", (event) => event.key === "Escape" && select(null));
byId("close").addEventListener("click", () => select(null));
byId("clients").addEventListener("click", () => {
  state.showsSessions = !state.showsSessions;
  draw();
});
byId("filter").addEventListener("input", draw);
byId("tabs").addEventListener("click", (event) => {
  state.tab = event.target.dataset.tab ?? state.tab;
  draw();
});
poll();
