// What the runner is doing, and how many tables are in each state.

import { byId, html, showText, update } from "./dom.js";
import { duration } from "./formatting.js";
import { FILTERS } from "./states.js";

export function drawHeader({ database, activity, activity_seconds: seconds, tables }) {
  document.title = `${database} · Dynamic tables`;
  showText(byId("database"), database);
  showText(byId("activity"), activity !== "idle" && seconds > 2 ? `${activity} for ${duration(seconds)}` : activity);
  const counts = FILTERS.map(({ key, word, tone, applies }) => ({ key, word, tone, n: tables.filter(applies).length }));
  update(byId("counts"), counts, () => counts.filter(({ n }) => n).map(badge));
  for (const button of byId("counts").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", byId("filter").value === button.dataset.id);
  }
}

const badge = ({ key, word, tone, n }) =>
  html("li", {}, html("button", { class: `badge ${tone}`, "data-id": `is:${key}` }, `${n} ${n > 1 ? word.replace("needs", "need") : word}`));
