// One node of the graph.

import { breakable, html, showText } from "./dom.js";
import { duration } from "./formatting.js";
import { remarks, stateOf } from "./states.js";

export function card(node) {
  const name = html("span", { class: "name" }, ...breakable(node.name));
  const qualifier = node.qualifier ? [html("span", { class: "qualifier" }, ...breakable(node.qualifier))] : [];
  const lines = stateOf(node)
    ? [
        html("span", { class: "line" }, html("span", { class: "lag" }), html("span", { class: "word" })),
        html("span", { class: "remarks" }),
        html("span", { class: "meter" }, html("span", {})),
      ]
    : [html("span", { class: "line" }, node.kind)];
  return html("button", { title: node.label, "data-id": node.id }, html("span", {}, ...qualifier, name), ...lines);
}

export function paint(element, node, isSelected) {
  const state = stateOf(node);
  element.className = `card ${state?.tone ?? "other"}`;
  element.setAttribute("aria-pressed", isSelected);
  if (!state) return;
  const [lag, allowed] = [node.lag_seconds, node.condition !== "unscheduled" && node.allowed_lag];
  const against = allowed ? ` of ${duration(allowed)}` : "";
  showText(element.querySelector(".lag"), lag === null ? "not filled yet" : duration(lag) + against);
  showText(element.querySelector(".word"), node.condition === "suspended" ? "suspended" : state.word);
  showText(element.querySelector(".remarks"), remarks(node).join(" · "));
  element.querySelector(".meter span").style.width = `${allowed ? Math.min(lag / allowed, 1) * 100 : 0}%`;
}
