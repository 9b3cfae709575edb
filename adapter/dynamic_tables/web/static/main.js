// Asks the runner for news every second, and draws it.

import { select, selectedId } from "./address.js";
import { byId, showText } from "./dom.js";
import { clock } from "./formatting.js";
import { cardOf, drawGraph } from "./graph.js";
import { drawHeader } from "./header.js";
import { drawPanel, enterPanel } from "./panel.js";
import { lineage, search, singleMatch } from "./search.js";
import { drawSessions } from "./sessions.js";

const POLL_MILLISECONDS = 1000;
const state = {
  overview: null,
  nodes: [],
  details: null,
  detailsOf: null,
  heardAt: Date.now() / 1000,
  isCutOff: false,
  opened: null,
  cameFromSearch: false,
  showsLineageOnly: false,
  showsSessions: false,
};

// Null if it is not there, as a table that has just been dropped.
async function fetchJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok && response.status !== 404) throw new Error(response.statusText);
  return response.ok ? response.json() : null;
}

async function load() {
  const id = selectedId();
  try {
    const overview = await fetchJson("api/overview");
    const nodes = [...overview.others, ...overview.tables];
    const exists = overview.tables.some((table) => table.id === id);
    const details = exists ? await fetchJson(`api/table?${new URLSearchParams({ id })}`) : null;
    if (id !== selectedId()) return;
    Object.assign(state, { overview, nodes, details, detailsOf: id, heardAt: Date.now() / 1000, isCutOff: false });
  } catch {
    state.isCutOff = true;
  }
  draw();
}

function draw() {
  const { overview, nodes, isCutOff } = state;
  document.body.classList.toggle("cut-off", isCutOff);
  showText(byId("problem"), isCutOff ? silence() : overview?.problem);
  if (!overview) return;
  drawHeader(overview);
  drawSessions(overview.server, state.showsSessions);
  const id = selectedId();
  const selected = nodes.find((node) => node.id === id);
  const isMissing = id && !selected && overview.has_read_catalog;
  showText(byId("missing"), isMissing ? `There is no table ${id}. It may have been dropped or renamed.` : null);
  drawPanel(selected, state.detailsOf === id ? state.details : null, nodes);

  const relatives = selected && lineage(nodes, id);
  state.showsLineageOnly &&= Boolean(selected);
  byId("lineage").setAttribute("aria-pressed", state.showsLineageOnly);
  const found = state.showsLineageOnly ? nodes.filter((node) => relatives.has(node.id)) : search(nodes, byId("filter").value);
  showText(byId("empty"), found.length ? null : absence(overview));
  drawGraph(found, id, relatives);
  if (state.opened !== selected?.id) moveFocus(selected?.id);
}

function silence() {
  const since = `The runner does not answer. It has been silent since ${clock(state.heardAt)}`;
  return state.overview ? `${since}, and this is what it reported then.` : `${since}.`;
}

function absence({ has_read_catalog: hasReadCatalog, activity, database, tables }) {
  if (tables.length) return "No table has that name or state.";
  if (hasReadCatalog) return "There are no dynamic tables yet. They appear after dbt run.";
  if (activity === "waiting for the database") return `Another process holds ${database}. The tables appear when it lets go.`;
  return "The runner has not read the tables yet.";
}

function moveFocus(id) {
  const left = state.opened;
  state.opened = id;
  if (id) {
    if (!byId("panel").contains(document.activeElement)) state.cameFromSearch = document.activeElement === byId("filter");
    enterPanel();
    reveal();
  } else if (left && document.activeElement !== byId("filter")) {
    ((!state.cameFromSearch && cardOf(left)) || byId("filter")).focus();
  }
}

// The panel takes half of the graph's room, and a link may point far down a large graph.
function reveal() {
  const card = cardOf(state.opened);
  if (!card) return;
  const [box, view] = [card, byId("graph")].map((element) => element.getBoundingClientRect());
  card.scrollIntoView({ block: box.top < view.top || box.bottom > view.bottom ? "center" : "nearest", inline: "nearest" });
}

function toggle(key) {
  state[key] = !state[key];
  draw();
}

function find(text) {
  byId("filter").value = text;
  state.showsLineageOnly = false;
  draw();
  if (!text) reveal();
}

// A count of one opens that table. A larger one filters the graph, until it is pressed again.
function showCounted(filter) {
  const found = search(state.nodes, filter);
  find(found.length === 1 || byId("filter").value === filter ? "" : filter);
  if (found.length === 1) open(found[0].id);
}

function open(id) {
  if (id === state.opened) moveFocus(id);
  else select(id);
}

function onPress(container, act) {
  byId(container).addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) act(button.dataset.id);
  });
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
onPress("layers", open);
onPress("counts", showCounted);
byId("close").addEventListener("click", () => select(null));
byId("clients").addEventListener("click", () => toggle("showsSessions"));
byId("lineage").addEventListener("click", () => {
  toggle("showsLineageOnly");
  reveal();
});
byId("filter").addEventListener("input", ({ target }) => find(target.value));
byId("filter").addEventListener("keydown", ({ key, target }) => {
  const match = key === "Enter" && singleMatch(state.nodes, target.value);
  if (match) open(match.id);
});
poll();
