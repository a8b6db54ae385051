// The members, their load, and recent elections.

import { el, fill, isSelecting } from "./dom.js";
import { millis, number, size, span, time } from "./format.js";
import { card, empty, facts, notice, pill, table } from "./parts.js";
import { memberDot, plot } from "./plot.js";

const ROLE_TONES = { leader: "accent", standalone: "accent", follower: "faint", observer: "faint" };

function disk(member) {
  const used = member.disk_bytes ? 1 - member.disk_free_bytes / member.disk_bytes : 0;
  const tone = member.disk_full ? "bad" : used > 0.9 ? "warn" : "faint";
  return [
    el(`.meter.${tone}`, el("div", { style: { width: `${used * 100}%` } })),
    el(
      ".row.legend.faint",
      el("span", `Snapshots ${size(member.snapshot_bytes)}, logs ${size(member.log_bytes)}`),
      el(`span.push.${tone}`, member.disk_full ? "Disk full" : `${size(member.disk_free_bytes)} free`),
    ),
  ];
}

function memberCard(member, index, answer) {
  const head = [
    memberDot(index),
    el("h2", answer.standalone ? "This server" : `Server ${member.id}`),
    member.silent ? pill("silent", "bad") : pill(member.role, ROLE_TONES[member.role] ?? "warn"),
    el("span.faint.legend.push.path", member.address),
  ];
  if (member.silent) return card(head, notice("bad", `No answer: ${member.silent}.`));
  return card(
    head,
    member.obstacle && notice("warn", `Not serving: ${member.obstacle}.`),
    facts([
      ["Last zxid", el("span.mono", member.zxid)],
      ["Lag", member.lag === null ? null : `${number(member.lag)} txn`],
      ["Up for", span(member.uptime_ms)],
      ["Clients", number(member.connections)],
      ["Watches", number(member.watches)],
      ["Log sync", millis(member.fsync_ms)],
    ]),
    disk(member),
  );
}

function totals(answer) {
  const own = answer.members.find((member) => member.id === answer.server_id) ?? {};
  const sum = (key) => answer.members.reduce((total, member) => total + (member[key] ?? 0), 0);
  const figures = [
    ["Requests/s", number(sum("requests_per_s"))],
    ["Transactions/s", number(own.commits_per_s)],
    ["Sessions", number(own.sessions)],
    ["Watches", number(sum("watches"))],
    ["Znodes", number(own.znodes)],
    ["Data", size(own.data_bytes)],
  ];
  return card(null, facts(figures, "dl.facts.totals"));
}

function elections(rows) {
  const columns = [
    ["Time", (row) => time(row.time_ms), "long"],
    ["Epoch", (row) => row.epoch, "number"],
    ["Winner", (row) => `Server ${row.leader_id}`],
    ["Took", (row) => millis(row.duration_ms), "number"],
    ["Reason", (row) => `Server ${row.told_by}: ${row.reason}`, "wide"],
  ];
  return card(el("h2", "Recent elections"), rows.length ? table(columns, rows, "table.folding") : empty("None has ended yet."));
}

export function ensembleView({ samples, signal }) {
  const view = el(".stack", empty("Loading…"));
  function draw() {
    const answer = samples.at(-1);
    if (!answer || isSelecting(view)) return;
    fill(
      view,
      totals(answer),
      el(".columns", answer.members.map((member, index) => memberCard(member, index, answer))),
      el(
        ".halves",
        plot("Requests per second", samples, "requests_per_s", number),
        plot("Write latency, ms", samples, "write_latency_ms", millis),
      ),
      !answer.standalone && elections(answer.elections),
    );
  }
  addEventListener("sample", draw, { signal });
  draw();
  return view;
}
