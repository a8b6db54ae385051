// Browsing and searching the znodes.

import { locked } from "./access.js";
import { dataBox } from "./data.js";
import { el } from "./dom.js";
import { counted, number, size, span, time } from "./format.js";
import { address, answerBox, card, choice, empty, facts, field, form, notice, pathLink, pill, sessionLink, table } from "./parts.js";

const PAGE = 50;
const MATCHES = 500;

function crumbs(path) {
  const names = path.split("/").filter(Boolean);
  const link = (name, index) => [index > 0 && el("span.faint", "/"), pathLink(`/${names.slice(0, index + 1).join("/")}`, name)];
  const root = el("a.mono.root", { href: "#tree", "aria-label": "Root" }, "/");
  return el("nav.row.crumbs.grow", { "aria-label": "Path" }, root, names.map(link));
}

function znodeTable(rows, label) {
  const columns = [
    ["Name", (row) => [pathLink(row.path, label(row.path)), " ", row.kind !== "persistent" && pill(row.kind)], "wide"],
    ["Children", (row) => number(row.children), "number"],
    ["Data", (row) => size(row.data_bytes), "number"],
  ];
  return table(columns, rows);
}

function childrenCard({ path, prefix }, signal) {
  const draw = (answer, pager) => [
    answer.children.length
      ? znodeTable(answer.children, (child) => child.slice(child.lastIndexOf("/") + 1))
      : empty(answer.total ? "No child's name starts so." : "It has no children."),
    el(".row", answer.total > 0 && el("span.faint.grow", counted(answer.total, "child", "children")), pager),
  ];
  const narrow = form((values) => (location.hash = address("tree", { path, ...values })), field("prefix", "Names starting with…", prefix));
  narrow.classList.add("push");
  return card([el("h2", "Children"), narrow], answerBox("children", { path, prefix, limit: PAGE }, draw, { signal }));
}

function matchesCard({ path, text, within }, signal) {
  const draw = (answer) => [
    answer.matches.length ? znodeTable(answer.matches, (match) => match) : empty("No znode matches."),
    answer.more
      ? notice("warn", `These are the first ${MATCHES} found. Search for more text, or below a deeper path.`)
      : el("p.faint", `Searched ${counted(answer.searched, "znode")}.`),
  ];
  return card(
    [el("h2", "Matches"), el("a.push", { href: address("tree", { path }) }, "Back to the children")],
    answerBox(within === "data" ? "find-data" : "find", { path, text, limit: MATCHES }, draw, { signal, live: false }),
  );
}

function znodeCards(znode) {
  const { stat } = znode;
  const zxid = (value) => el("span.mono", value);
  const entries = [
    ["Scheme", (entry) => entry.scheme],
    ["Id", (entry) => el("span.mono.path", entry.id), "wide"],
    ["Permissions", (entry) => el("span.mono", entry.permissions)],
  ];
  return [
    card(
      [el("h2", "Data"), el("span.faint.push", size(stat.data_length))],
      "data_base64" in znode ? dataBox(znode.data_base64, stat.data_length) : locked("Data"),
    ),
    card(
      [el("h2", "Stat"), pill(znode.ttl_ms ? `ttl ${span(znode.ttl_ms)}` : znode.kind)],
      znode.owner_address && el("p", "Owned by session ", sessionLink(stat.ephemeral_owner), ` at ${znode.owner_address}`),
      facts([
        ["Created", time(stat.ctime)],
        ["Modified", time(stat.mtime)],
        ["Children", number(stat.num_children)],
        ...["czxid", "mzxid", "pzxid"].map((name) => [name, zxid(stat[name])]),
        ...["version", "cversion", "aversion"].map((name) => [name, stat[name]]),
      ]),
    ),
    card(el("h2", "ACL"), table(entries, znode.acl)),
  ];
}

export function treeView({ query, signal, trusted }) {
  const { path = "/", prefix, text, within } = query;
  const search = form(
    (values) => (location.hash = address("tree", values.text.startsWith("/") && values.within !== "data" ? { path: values.text } : { path, ...values })),
    field("text", "Search below here, or go to /a/path", text),
    choice("within", "Search in", { names: "in names", ...(trusted && { data: "in data" }) }, within),
    el("button", "Search"),
  );
  const left = text ? matchesCard({ path, text, within }, signal) : childrenCard({ path, prefix }, signal);
  return el(".stack", el(".halves", crumbs(path), search), el(".halves", left, answerBox("znode", { path }, znodeCards, { signal })));
}
