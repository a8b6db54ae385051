// A znode's data as text, JSON or hex.

import { el, fill } from "./dom.js";
import { number } from "./format.js";
import { empty } from "./parts.js";

const HEX_BYTES_MAX = 65_536;
const DEPTH_MAX = 40;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

let preferred = null; // Kept from znode to znode.

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** By tokens, since parsing would round long numbers and drop repeated keys. */
function indented(text) {
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat(Math.min(DEPTH_MAX, (depth += step)))}`;
  const laidOut = (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    return token === "," ? token + newLine(0) : token === ":" ? ": " : token;
  };
  return text.match(JSON_TOKEN).map(laidOut).join("");
}

function hexDump(bytes) {
  const hex = (value, digits) => value.toString(16).padStart(digits, "0");
  const lines = [];
  for (let at = 0; at < Math.min(bytes.length, HEX_BYTES_MAX); at += 16) {
    const row = [...bytes.subarray(at, at + 16)];
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "."));
    lines.push(`${hex(at, 4)}  ${row.map((byte) => hex(byte, 2)).join(" ").padEnd(47)}  ${letters.join("")}`);
  }
  return lines.join("\n");
}

export function dataBox(base64, length) {
  if (!base64) return empty(base64 === null ? "The data is null." : "The data is empty.");
  const bytes = Uint8Array.from(atob(base64), (each) => each.charCodeAt(0));
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  const forms = { Text: () => text, ...(isJson(text) && { JSON: () => indented(text) }), Hex: () => hexDump(bytes) };
  const natural = /[\0-\x08\ufffd]/.test(text) ? "Hex" : forms.JSON ? "JSON" : "Text";
  const box = el(".stack");
  function draw(chosen) {
    const shown = Math.min(bytes.length, chosen === "Hex" ? HEX_BYTES_MAX : Infinity);
    const tab = (name) =>
      el("button", { type: "button", "aria-pressed": name === chosen, onclick: () => draw((preferred = name)) }, name);
    fill(
      box,
      el(".row", Object.keys(forms).map(tab), shown < length && el("span.warn.push", `The first ${number(shown)} bytes`)),
      el(chosen === "Hex" ? "pre" : "pre.text", { tabindex: 0, "aria-label": "Data" }, forms[chosen]()),
    );
  }
  draw(forms[preferred] ? preferred : natural);
  return box;
}
