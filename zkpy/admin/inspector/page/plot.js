// A line for each member over the last few minutes.

import { el } from "./dom.js";
import { compact, span } from "./format.js";
import { card } from "./parts.js";

const SPAN_MIN_MS = 30_000;
const GAP_MS = 5000; // The tab was hidden, or the server away.
const SERIES_COLOURS = 7;

export const memberDot = (index) => el("span.dot", { style: { color: colour(index) } });
const colour = (index) => `var(--series-${index % SERIES_COLOURS})`;

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value * 0.999);
}

function outline(points, x, y) {
  let last = -Infinity;
  const steps = points.map(([at, value]) => {
    const step = `${at - last > GAP_MS ? "M" : "L"}${x(at).toFixed(2)} ${y(value).toFixed(2)}h0`;
    last = at;
    return step;
  });
  return steps.join("");
}

/** `samples` are the ensemble's answers, oldest first, each with the time `at`. */
export function plot(title, samples, key, format) {
  const { at: now, members } = samples.at(-1);
  const spanMs = Math.max(SPAN_MIN_MS, now - samples[0].at);
  const series = members.map(({ id }) =>
    samples
      .map((sample) => [sample.at, sample.members.find((member) => member.id === id)?.[key]])
      .filter(([, value]) => typeof value === "number"),
  );
  const top = roundUp(Math.max(1, ...series.flat().map(([, value]) => value)));
  const x = (at) => 100 - ((now - at) / spanMs) * 100;
  const y = (value) => 100 - (value / top) * 100;

  const drawing = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title });
  drawing.append(svg("path", { class: "rule", d: "M0 0h100M0 50h100M0 100h100" }));
  series.forEach((points, index) => {
    const line = svg("path", { class: "line", d: outline(points, x, y) });
    line.style.color = colour(index);
    drawing.append(line);
  });
  const legend = members.map((member, index) => el("span", { title: `Server ${member.id}` }, memberDot(index), format(member[key])));
  return card(
    [el("h2", title), el(".row.legend.push", legend)],
    el(
      ".plot",
      drawing,
      [0, top / 2, top].map((value) => el("span.y", { style: { top: `${y(value)}%` } }, compact(value))),
      el("span.x", { style: { left: 0 } }, `${span(spanMs)} ago`),
      el("span.x", { style: { right: 0 } }, "now"),
    ),
  );
}
