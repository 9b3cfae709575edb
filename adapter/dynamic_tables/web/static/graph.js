// The ref graph: a column for each layer, a card for each table.

import { byId, html, svg, update } from "./dom.js";
import { CONDITIONS, duration } from "./formatting.js";

const cards = new Map();
let edges = [];

new ResizeObserver(placeEdges).observe(byId("layers"));

export function drawGraph(tables, selectedId, select) {
  const shape = tables.map(({ id, name, table, layer, parents }) => ({ id, name, table, layer, parents }));
  if (update(byId("layers"), shape, () => columns(shape, select))) connect(shape);
  const related = relatives(tables, selectedId);
  for (const table of tables) paint(cards.get(table.id), table, table.id === selectedId);
  for (const { path, from, to } of edges) path.classList.toggle("related", related.has(from) && related.has(to));
}

function columns(tables, select) {
  cards.clear();
  const rows = new Map();
  // A table goes near its parents, so that few edges cross.
  const height = ({ parents }) => {
    const known = parents.filter((id) => rows.has(id));
    return known.reduce((sum, id) => sum + rows.get(id), 0) / (known.length || 1);
  };
  const layers = [...new Set(tables.map((table) => table.layer))].sort((a, b) => a - b);
  return layers.map((layer) => {
    const members = tables.filter((table) => table.layer === layer);
    members.sort((a, b) => height(a) - height(b) || a.name.localeCompare(b.name, "en", { numeric: true }));
    members.forEach((table, row) => rows.set(table.id, row));
    const heading = html("h3", {}, layerTitle(layer, members));
    return html("div", { class: "layer" }, heading, ...members.map((table) => card(table, select)));
  });
}

function layerTitle(layer, members) {
  const prefixes = new Set(members.map(({ name }) => /^([a-z]{2,8})_/i.exec(name)?.[1]));
  const [prefix] = prefixes;
  return prefixes.size === 1 && prefix ? `Layer ${layer} · ${prefix}` : `Layer ${layer}`;
}

function card(table, select) {
  const element = html(
    "button",
    { title: table.table },
    html("span", { class: "name" }, table.name),
    html("span", { class: "line" }, html("span", { class: "lag" }), html("span", { class: "word" })),
    html("span", { class: "meter" }, html("span", {})),
  );
  element.addEventListener("click", () => select(table.id));
  cards.set(table.id, element);
  return element;
}

function paint(element, table, isSelected) {
  const { lag_seconds: lag, allowed_lag: allowed } = table;
  element.className = `card ${table.condition}`;
  element.setAttribute("aria-pressed", isSelected);
  const against = allowed ? ` of ${duration(allowed)}` : "";
  element.querySelector(".lag").textContent = lag === null ? "not filled yet" : duration(lag) + against;
  element.querySelector(".word").textContent = table.orphan ? "orphan" : CONDITIONS[table.condition];
  element.querySelector(".meter span").style.width = `${allowed ? Math.min(lag / allowed, 1) * 100 : 0}%`;
}

function connect(tables) {
  edges = tables.flatMap(({ id, parents }) =>
    parents.filter((from) => cards.has(from)).map((from) => ({ from, to: id, path: svg("path", {}) })),
  );
  byId("edges").replaceChildren(...edges.map((edge) => edge.path));
  placeEdges();
}

function placeEdges() {
  const middle = (card) => card.offsetTop + card.offsetHeight / 2;
  const curves = edges.map(({ from, to }) => {
    const [start, end] = [cards.get(from), cards.get(to)];
    const [x1, y1, x2, y2] = [start.offsetLeft + start.offsetWidth, middle(start), end.offsetLeft, middle(end)];
    const bend = (x1 + x2) / 2;
    return `M${x1} ${y1} C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`;
  });
  edges.forEach(({ path }, place) => path.setAttribute("d", curves[place]));
}

// `tables` has parents first.
function relatives(tables, id) {
  const [above, below] = [new Set([id]), new Set([id])];
  for (const table of tables) if (table.parents.some((parent) => below.has(parent))) below.add(table.id);
  for (const table of [...tables].reverse()) if (above.has(table.id)) table.parents.forEach((p) => above.add(p));
  return new Set([...above, ...below]);
}
