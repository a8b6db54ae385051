// The ensemble's sessions, one of them, and ending it.

import { offerLogin } from "./access.js";
import { ask } from "./api.js";
import { el, fill } from "./dom.js";
import { counted, number, span, time } from "./format.js";
import { address, answerBox, button, card, choice, dialog, empty, facts, field, form, notice, pathLink, pill, sessionLink, table } from "./parts.js";

const ORDERS = { rate: "Busiest first", ephemerals: "Most ephemerals", watches: "Most watches", id: "By id" };
const ENDINGS = {
  closed: ["closed by its client", "faint"],
  expired: ["expired: silent for its timeout", "warn"],
  by_operator: ["ended by an operator", "bad"],
};

function endpoint({ address: host, port }) {
  return port ? `${host.includes(":") ? `[${host}]` : host}:${port}` : host;
}

const state = ({ connected, local }) => [
  connected === null ? pill("unknown", "warn") : connected ? pill("connected", "good") : pill("disconnected", "warn"),
  local && [" ", pill("local")],
];

const silences = (answer) =>
  answer.silent_members.map(({ id, silent }) => notice("warn", `Server ${id} is silent, so its connections are unknown: ${silent}.`));

function drawSessions(answer, pager) {
  const columns = [
    ["Session", (row) => sessionLink(row.id), "long"],
    ["Address", endpoint, "long"],
    ["State", state, "long"],
    ["Server", (row) => row.server_id, "number"],
    ["Ephemerals", (row) => number(row.ephemerals), "number"],
    ["Watches", (row) => number(row.watches), "number"],
    ["Requests/s", (row) => number(row.requests_per_s), "number"],
    ["Timeout", (row) => span(row.timeout_ms), "number"],
  ];
  return [
    silences(answer),
    answer.sessions.length ? table(columns, answer.sessions, "table.folding") : empty("There is none."),
    el(".row", el("span.faint.grow", counted(answer.total, "session")), pager),
  ];
}

function drawEnded({ ended }, match) {
  const rows = ended.filter((row) => `${row.id} ${row.address}`.includes(match.toLowerCase()));
  const columns = [
    ["Time", (row) => time(row.time_ms), "long"],
    ["Session", (row) => el("span.mono", row.id), "long"],
    ["Address", (row) => row.address],
    ["Why", (row) => pill(...ENDINGS[row.why]), "wide"],
  ];
  return rows.length ? table(columns, rows, "table.folding") : empty("This server has seen none end.");
}

export function sessionsView({ query: { match = "", sort = "rate" }, signal }) {
  const order = choice("sort", "Order", ORDERS, sort);
  order.addEventListener("change", () => order.form.requestSubmit());
  return el(
    ".stack",
    form((values) => (location.hash = address("sessions", values)), field("match", "Address or session id", match), order, el("button", "Filter")),
    card(el("h2", "Sessions"), answerBox("sessions", { match, sort, limit: 25 }, drawSessions, { signal })),
    card(el("h2", "Recently ended"), answerBox("ended", {}, (answer) => drawEnded(answer, match), { signal })),
  );
}

function confirmEnd(session) {
  const outcome = el(".stack");
  dialog("End this session?", (close) => {
    async function end() {
      try {
        await ask("end-session", { id: session.id }, { method: "POST" });
        close();
        location.hash = address("sessions");
      } catch (error) {
        fill(outcome, notice("bad", error.message));
      }
    }
    return [
      el("p", el("span.mono", session.id), ` of ${session.address} expires now, and loses ${counted(session.ephemerals, "ephemeral")}.`),
      notice("warn", "Its locks pass on at once. A client that is paused or cut off may go on as if it held them."),
      outcome,
      el(".row", button("Cancel", close, "button.push"), button("End session", end, "button.danger")),
    ];
  });
}

function pathsCard(title, total, items) {
  const more = total > items.length && el("p.faint", `and ${number(total - items.length)} more`);
  const list = el("ul.paths", items.map((item) => el("li", item)));
  return card([el("h2", title), el("span.faint.push", number(total))], items.length ? list : empty(total === null ? "Unknown." : "None."), more);
}

export function sessionView({ query: { id }, signal, trusted }) {
  function draw(answer) {
    const { session } = answer;
    const end = button("End session…", trusted ? () => confirmEnd(session) : offerLogin, "button.danger.push");
    const figures = [
      ["Address", endpoint(session)],
      ["Server", session.server_id],
      ["Timeout", span(session.timeout_ms)],
      ["Connected for", span(session.connected_ms)],
      ["Silent for", span(session.idle_ms)],
      ["Requests/s", number(session.requests_per_s)],
    ];
    return [
      silences(answer),
      card([el("h2", `Session ${session.id}`), state(session), end], facts(figures)),
      el(
        ".halves",
        pathsCard("Ephemerals", session.ephemerals, answer.ephemerals.map((path) => pathLink(path))),
        pathsCard("Watches", session.watches, answer.watches.map((watch) => [pathLink(watch.path), " ", pill(watch.mode)])),
      ),
    ];
  }
  return answerBox("session", { id }, draw, { signal });
}
