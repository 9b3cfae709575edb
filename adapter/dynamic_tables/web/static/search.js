// Which nodes a search finds.

import { FILTERS, remarks, stateOf } from "./states.js";

// Every word must be found: in the name, the kind or the state. `is:late` looks only at the state.
export function search(nodes, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return nodes.filter((node) => words.every((word) => matches(node, word)));
}

function matches(node, word) {
  if (word.startsWith("is:")) return FILTERS.some(({ key, applies }) => `is:${key}` === word && applies(node));
  if (node.label.toLowerCase().includes(word)) return true;
  const state = stateOf(node);
  const traits = state ? [state.word, state.tone, ...remarks(node)] : [node.kind];
  return traits.join(" ").split(" ").includes(word);
}

// The only match, or the only one that has just that name.
export function singleMatch(nodes, text) {
  const found = search(nodes, text);
  const named = found.filter(({ name, label }) => [name, label].some((n) => n.toLowerCase() === text.trim().toLowerCase()));
  return [found, named].find((list) => list.length === 1)?.[0];
}

// A node, its ancestors and its descendants.
export function lineage(nodes, id) {
  const parentsFirst = nodes.toSorted((a, b) => a.column - b.column);
  const [above, below] = [new Set([id]), new Set([id])];
  for (const node of parentsFirst) if (node.inputs.some((input) => below.has(input))) below.add(node.id);
  for (const node of parentsFirst.reverse()) if (above.has(node.id)) node.inputs.forEach((input) => above.add(input));
  return { above, below, has: (other) => above.has(other) || below.has(other) };
}
