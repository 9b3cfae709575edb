import { html, svg } from "./dom.js";
import { clock, duration } from "./formatting.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [128, 52, 6, 8, 20];
const MOST_TARGETS = 4;

// The lag grows with the clock, and drops each time that the data time advances.
export function lagChart(width, advances, now, target) {
  if (!advances.length) return nothing("It has not been filled yet.");
  const points = advances.flatMap(([moment, dataTime], place) => {
    const until = advances[place + 1]?.[0] ?? now;
    return [[moment, moment - dataTime], [until, until - dataTime]];
  });
  const peak = Math.max(...points.map(([, lag]) => lag));
  // A lag from before the runner started would flatten the rest of the curve, and the target with it.
  const ceiling = target ? Math.max(MOST_TARGETS * target, points.at(-1)[1]) : peak;
  const { chart, x, y } = frame(width, points[0][0], now, Math.max(Math.min(peak, ceiling), target ?? 0));
  const line = points.map(([moment, lag]) => `${x(moment)},${y(Math.min(lag, ceiling))}`).join(" ");
  if (peak > ceiling) chart.append(svg("text", { x: LEFT + 4, y: y(ceiling) - 5 }, `peak ${duration(peak)}`));
  chart.append(
    svg("polygon", { class: "area", points: `${LEFT},${y(0)} ${line} ${x(now)},${y(0)}` }),
    svg("polyline", { class: "curve", points: line }),
  );
  if (target) {
    chart.append(
      svg("line", { class: "target", x1: LEFT, x2: width - RIGHT, y1: y(target), y2: y(target) }),
      svg("text", { x: width - RIGHT, y: y(target) - 4, "text-anchor": "end" }, `target ${duration(target)}`),
    );
  }
  chart.setAttribute("aria-label", `Lag over time, at most ${duration(peak)}`);
  return chart;
}

export function durationChart(width, refreshes, now) {
  if (!refreshes.length) return nothing("There are no refreshes yet.");
  const peak = Math.max(...refreshes.map((refresh) => refresh.seconds));
  const { chart, x, y } = frame(width, refreshes[0].started_at, now, peak);
  for (const { started_at: moment, seconds, action } of refreshes) {
    const height = Math.max(y(0) - y(seconds), action === "failed" ? 10 : 2);
    const label = svg("title", {}, `${clock(moment)}: ${action}, ${duration(seconds)}`);
    chart.append(svg("rect", { class: action, x: x(moment), y: y(0) - height, width: 4, height, rx: 1 }, label));
  }
  chart.setAttribute("aria-label", `Duration of each refresh, at most ${duration(peak)}`);
  return chart;
}

function frame(width, start, end, peak) {
  const top = Math.max(peak * 1.2, 0.002);
  const x = (moment) => LEFT + ((moment - start) / Math.max(end - start, 1e-3)) * (width - LEFT - RIGHT);
  const y = (value) => HEIGHT - BOTTOM - (value / top) * (HEIGHT - BOTTOM - TOP);
  const chart = svg("svg", { class: "chart", role: "img", width, height: HEIGHT });
  const step = roundStep(top / 3);
  for (let value = 0; value <= top; value += step) {
    chart.append(
      svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, duration(value)),
    );
  }
  chart.append(
    svg("text", { x: LEFT, y: HEIGHT - 4 }, clock(start)),
    svg("text", { x: width - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, "now"),
  );
  return { chart, x, y };
}

function roundStep(least) {
  const unit = [86400, 3600, 60].find((length) => least >= length * 0.6) ?? 1;
  const power = 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10].map((digit) => digit * power * unit).find((step) => step >= least);
}

const nothing = (text) => html("p", { class: "quiet" }, text);
