// Pieces that several views have.

import { ask, repeat } from "./api.js";
import { el, fill, isSelecting } from "./dom.js";
import { NONE } from "./format.js";

const REFRESH_MS = 2500;

export function address(view, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return given.size ? `#${view}?${given}` : `#${view}`;
}

export const pathLink = (path, text = path) => el("a.mono.path", { href: address("tree", { path }) }, text);
export const sessionLink = (id) => el("a.mono", { href: address("session", { id }) }, id);
export const pill = (text, tone = "faint") => el(`span.pill.${tone}`, text);
export const notice = (tone, ...text) => el(`p.notice.${tone}`, text);
export const empty = (text) => el("p.empty", text);
export const button = (text, onclick, spec = "button") => el(spec, { type: "button", onclick }, text);
export const card = (head, ...body) => el("section.card.stack", head && el(".row", head), body);

export const facts = (pairs, spec = "dl.facts") =>
  el(spec, pairs.map(([name, value]) => el("div", el("dt", name), el("dd", value ?? NONE))));

/** A column is its heading, a function of the row, and perhaps a class. `.folding` suits narrow windows. */
export function table(columns, rows, spec = "table") {
  const cell = (tag, kind) => (kind ? `${tag}.${kind}` : tag);
  const head = el("tr", columns.map(([name, , kind]) => el(cell("th", kind), { scope: "col" }, name)));
  const line = (row, index) =>
    el("tr", columns.map(([name, value, kind]) => el(cell("td", kind), { "data-label": name }, value(row, index) ?? NONE)));
  return el(".scroll", el(spec, el("thead", head), el("tbody", rows.map(line))));
}

export const field = (name, label, value) =>
  el("input.grow", { name, value, placeholder: label, "aria-label": label, autocomplete: "off", spellcheck: "false" });

export function choice(name, label, options, chosen) {
  const option = ([value, text]) => el("option", { value, selected: value === chosen ? "" : null }, text);
  return el("select", { name, "aria-label": label }, Object.entries(options).map(option));
}

export function form(onValues, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onValues(Object.fromEntries(new FormData(event.target)));
  };
  return el("form.row", { onsubmit }, children);
}

/** A box that shows an answer, a page at a time. `draw` gets the answer and the buttons that turn pages. */
export function answerBox(name, query, draw, { signal, live = true }) {
  const box = el(".stack", empty("Loading…"));
  const cursors = [];
  let latest = 0;
  let drawn = "";

  const turn = (text, possible, move) => {
    const onclick = () => possible && !box.ariaBusy && (move(), (box.ariaBusy = "true"), load());
    return el("button", { type: "button", "aria-disabled": !possible, onclick }, text);
  };
  const pager = ({ next }) =>
    Boolean(next || cursors.length) &&
    el(
      ".row",
      el("span.faint.push", `Page ${cursors.length + 1}`),
      turn("Previous", cursors.length > 0, () => cursors.pop()),
      turn("Next", Boolean(next), () => cursors.push(next)),
    );

  async function load() {
    const serial = ++latest;
    let content, text;
    try {
      const answer = await ask(name, { ...query, after: cursors.at(-1) }, { signal });
      text = JSON.stringify({ ...answer, time_ms: cursors.length });
      content = () => draw(answer, pager(answer));
    } catch (error) {
      text = error.message;
      content = () => notice("bad", error.message);
    }
    if (serial !== latest || signal.aborted) return;
    if (box.ariaBusy || (text !== drawn && !(drawn && isSelecting(box)))) {
      fill(box, content());
      drawn = text;
    }
    box.ariaBusy = null;
  }

  if (live) repeat(signal, REFRESH_MS, load);
  else load();
  return box;
}

/** Opens a modal dialog. `content` gets the function that closes it. */
export function dialog(title, content) {
  const element = el("dialog", { "aria-label": title, onclose: () => element.remove() });
  element.append(el(".stack", el("h2", title), content(() => element.close())));
  document.body.append(element);
  element.showModal();
}
