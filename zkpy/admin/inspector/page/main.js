// Choosing the view by the address, and keeping the header up to date.

import { lockedView, logOut, offerLogin } from "./access.js";
import { ask, keepLogin, repeat } from "./api.js";
import { fill } from "./dom.js";
import { ensembleView } from "./ensemble.js";
import { locksView } from "./locks.js";
import { pill } from "./parts.js";
import { sessionsView, sessionView } from "./sessions.js";
import { treeView } from "./tree.js";

const VIEWS = { ensemble: ensembleView, tree: treeView, locks: locksView, sessions: sessionsView, session: sessionView };
const SAMPLE_MS = 1000;
const SAMPLE_PATIENCE_MS = 5000;
const KEPT_MS = 300_000;

const [main, health, accessButton, trouble] = ["main", "#health", "#access", "#trouble"].map((each) => document.querySelector(each));
const samples = [];
let access = null; // "open", "local" or "trusted", once the server has said.
let logins = 0;
let shown = new AbortController();

function show() {
  const [wanted, search] = location.hash.slice(1).split(/\?(.*)/s);
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "ensemble";
  const tab = name === "session" ? "sessions" : name;
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · zkpy at ${location.host}`;
  }
  shown.abort();
  shown = new AbortController();
  if (access === null) return;
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const query = Object.fromEntries(new URLSearchParams(search));
  const context = { query, samples, signal: shown.signal, trusted: access === "trusted" };
  main.replaceChildren(access === "open" && name !== "ensemble" ? lockedView() : VIEWS[name](context));
  if (focused) (main.querySelector(`[name="${focused.name}"]`) ?? main).focus();
}

function setAccess(now) {
  if (now === access) return;
  access = now;
  accessButton.hidden = false;
  fill(accessButton, access === "trusted" ? "Forget login" : "Unlock…");
  show();
}

function setHealth(text, tone, warning) {
  if (health.textContent !== text) fill(health, pill(text, tone));
  if (trouble.textContent !== (warning ?? "")) fill(trouble, warning);
  trouble.hidden = !warning;
}

/** Drops an answer that was asked for under another login. */
async function askAbout(name) {
  const asked = logins;
  try {
    const answer = await ask(name, {}, { patienceMs: SAMPLE_PATIENCE_MS });
    if (asked === logins) setAccess(answer.access);
    return answer;
  } catch (error) {
    setHealth("No answer", "bad", error.message);
    return null;
  }
}

async function sample() {
  const answer = await askAbout("ensemble");
  if (!answer) return;
  const at = Date.now();
  samples.push({ ...answer, at });
  samples.splice(0, samples.findIndex((each) => each.at > at - KEPT_MS));
  const well = answer.members.filter((member) => !member.silent && !member.obstacle && !member.disk_full).length;
  const all = answer.members.length;
  if (answer.obstacle) setHealth("Not serving", "bad", `What this server shows may be out of date: ${answer.obstacle}.`);
  else setHealth(answer.standalone && well ? "Serving" : `${well} of ${all} healthy`, well === all ? "good" : "warn");
  dispatchEvent(new Event("sample"));
}

function onLogin() {
  logins += 1;
  askAbout("server");
}

/** A token comes in the fragment, and is taken out of the address and the history at once. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  keepLogin(token);
  history.replaceState(null, "", location.pathname);
  return true;
}

accessButton.addEventListener("click", () => (access === "trusted" ? logOut() : offerLogin()));
addEventListener("login", onLogin);
addEventListener("hashchange", () => {
  if (takeToken()) onLogin();
  show();
});
takeToken();
show();
onLogin();
repeat(null, SAMPLE_MS, sample, 0);
