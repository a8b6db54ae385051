// Locks and elections: who holds each, and who waits.

import { locked } from "./access.js";
import { el } from "./dom.js";
import { counted, number, span } from "./format.js";
import { address, answerBox, card, empty, field, form, pathLink, pill, sessionLink, table } from "./parts.js";

const FEW = 5;
const MANY = 500;
const RANGE = "It got the lock when the one before it went, which the tree places within this range.";

function age(contender) {
  const { held_ms_min: least, held_ms_max: most } = contender;
  if (least === undefined) return span(contender.asked_ms_ago);
  if (most - least < Math.max(1000, most / 50)) return span(least);
  return el("span", { title: RANGE }, `${span(least)} to ${span(most)}`);
}

function lockCard(lock, trusted) {
  const held = lock.holders.length;
  const state = (row, index) => {
    const verb = index < held ? "holds" : `#${index - held + 1} waits`;
    return pill(row.mode ? `${verb}: ${row.mode}` : verb, index < held ? "good" : "faint");
  };
  const columns = [
    ["State", state, "long"],
    ["For", age, "long"],
    ...(trusted ? [["Identifier", (row) => row.identifier && el("span.path", row.identifier), "long"]] : []),
    ["Address", (row) => row.address, "long"],
    ["Session", (row) => (row.session ? sessionLink(row.session) : pathLink(row.path, "none: persistent")), "long"],
    ["Server", (row) => row.server_id, "number"],
  ];
  const rows = [...lock.holders, ...lock.queue];
  const hidden = lock.holder_count + lock.queue_length - rows.length;
  return card(
    [
      el("h2.crumbs", pathLink(lock.path)),
      el("span.faint", lock.recipe),
      el("span.faint.push", `${counted(lock.holder_count, "holder")}, ${number(lock.queue_length)} waiting`),
    ],
    table(columns, rows, "table.contenders.folding"),
    hidden > 0 && el("a", { href: address("locks", { path: lock.path }) }, `${number(hidden)} more`),
  );
}

export function locksView({ query: { path }, signal, trusted }) {
  const draw = (answer, pager) => [
    answer.locks.map((lock) => lockCard(lock, trusted)),
    !answer.locks.length && card(null, empty("No lock or election of kazoo's or Curator's is held or awaited.")),
    pager,
  ];
  return el(
    ".stack",
    form((values) => (location.hash = address("locks", values)), field("path", "At or below /a/path", path), el("button", "Filter")),
    answerBox("locks", { path, limit: 25, contenders: path ? MANY : FEW }, draw, { signal }),
    !trusted && locked("A contender's identifier is znode data, and"),
  );
}
