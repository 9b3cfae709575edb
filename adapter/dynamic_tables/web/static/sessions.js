// Who is connected to the server, and what they are running.

import { byId, html, showText, update } from "./dom.js";
import { count, counted, duration } from "./formatting.js";

const HEADINGS = ["User", "Application", "From", "State", "For", "Statement"];

export function drawSessions(server, isOpen) {
  showText(byId("clients"), server && counted(server.sessions.length, "session"));
  byId("clients").setAttribute("aria-expanded", isOpen);
  byId("sessions").hidden = !(server && isOpen);
  if (server && isOpen) update(byId("sessions"), server, () => [summary(server), ...list(server.sessions)]);
}

function summary({ address, statements: { ok, error, cancelled }, rows_sent: rows }) {
  const outcomes = `${count(ok)} succeeded, ${count(error)} failed, ${count(cancelled)} cancelled`;
  return html("p", { class: "quiet" }, `Serving at ${address}. Statements: ${outcomes}. Rows sent: ${count(rows)}.`);
}

function list(sessions) {
  if (!sessions.length) return [];
  const rows = sessions.map(({ user, application, peer, state, seconds, statement }) => {
    const cells = [user, application, peer, state, duration(seconds)].map((text) => html("td", {}, text));
    return html("tr", {}, ...cells, html("td", { class: "reason" }, statement));
  });
  const headings = HEADINGS.map((text) => html("th", {}, text));
  return [html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows))];
}
