// The graph: a column for each layer, a card for each table, and the edges between them.

import { card, paint } from "./cards.js";
import { byId, html, svg, update } from "./dom.js";
import { layOut } from "./layout.js";

let [shown, cards, edges] = [[], new Map(), []];
let [relatives, placedAs] = [null, null];

export const cardOf = (id) => cards.get(id);

// `lineage` is that of the selected node, if there is one.
export function drawGraph(nodes, selectedId, lineage) {
  [shown, relatives] = [nodes, lineage];
  const shape = nodes.map(({ id, name, qualifier, kind, column }) => [id, name, qualifier, kind, column]);
  update(byId("layers"), shape, columns);
  for (const node of nodes) paint(cards.get(node.id), node, node.id === selectedId);
  place();
}

new ResizeObserver(place).observe(byId("graph"));

const layers = () => [...new Set(shown.map((node) => node.column))].sort((a, b) => a - b);
const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });

function columns() {
  cards = new Map(shown.map((node) => [node.id, card(node)]));
  placedAs = null;
  return layers().map((layer) => {
    const members = shown.filter((node) => node.column === layer).sort(byName);
    const stack = html("div", { class: "stack" }, ...members.map(({ id }) => cards.get(id)));
    return html("div", { class: layer ? "layer" : "layer sources" }, html("h3", {}, layerTitle(layer, members)), stack);
  });
}

function layerTitle(layer, members) {
  if (!layer) return "Sources";
  const prefixes = new Set(members.map(({ name }) => /^([a-z]{2,8})_/i.exec(name)?.[1]));
  const [prefix] = prefixes;
  return members.length > 1 && prefixes.size === 1 && prefix ? `Layer ${layer} · ${prefix}` : `Layer ${layer}`;
}

// Again whenever a card or a column has changed its size.
function place() {
  const order = layers();
  const columnOf = new Map(shown.map(({ id, column }) => [id, order.indexOf(column)]));
  const nodes = shown.toSorted(byName).map(({ id, inputs }) => ({
    id,
    column: columnOf.get(id),
    height: cards.get(id).offsetHeight,
    // Not the edge that closes a cycle, as an edited view can.
    inputs: inputs.filter((input) => columnOf.get(input) < columnOf.get(id)),
  }));
  const stacks = [...document.querySelectorAll(".stack")];
  const key = JSON.stringify([nodes, stacks.map(boxOf)]);
  if (key !== placedAs) {
    const { height, tops, edges: routes } = layOut(nodes);
    for (const [id, top] of tops) cards.get(id).style.top = `${top}px`;
    for (const stack of stacks) stack.style.height = `${height}px`;
    stacks.forEach(sortForTabbing);
    const boxes = stacks.map(boxOf);
    edges = routes.map((route) => ({ ...route, path: svg("path", { d: curve(route, boxes) }) }));
    byId("edges").replaceChildren(...edges.map(({ path }) => path));
    placedAs = key;
  }
  highlight();
}

function boxOf(element) {
  const [box, canvas] = [element, byId("canvas")].map((each) => each.getBoundingClientRect());
  return { left: Math.round(box.left - canvas.left), right: Math.round(box.right - canvas.left), top: element.offsetTop };
}

function sortForTabbing(stack) {
  const sorted = [...stack.children].sort((a, b) => a.offsetTop - b.offsetTop);
  if (sorted.every((element, place) => element === stack.children[place])) return;
  const focused = document.activeElement;
  stack.append(...sorted);
  if (stack.contains(focused)) focused.focus({ preventScroll: true });
}

// Level through each lane, and bent only between the columns, where there is no card.
function curve({ column, ys }, boxes) {
  const steps = ys.slice(1).map((y, place) => {
    const [{ right, top }, { left }] = [boxes[column + place], boxes[column + place + 1]];
    const [bend, from, to] = [(right + left) / 2, top + ys[place], top + y];
    return `${place ? "L" : "M"}${right} ${from} C${bend} ${from} ${bend} ${to} ${left} ${to}`;
  });
  return steps.join(" ");
}

function highlight() {
  byId("canvas").classList.toggle("has-selection", Boolean(relatives));
  for (const { path, from, to } of edges) {
    const isRelated = Boolean(relatives && (relatives.above.has(to) || relatives.below.has(from)));
    // On top of the others that share its lane.
    if (isRelated && !path.classList.contains("related")) byId("edges").append(path);
    path.classList.toggle("related", isRelated);
  }
}
