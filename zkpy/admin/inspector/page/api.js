// Asking the server. The login is kept for this tab alone, and leaves it only in a header.

const LOGIN = "zkpy-login";
const PATIENCE_MS = 60_000;
const REST_MAX_MS = 30_000;
const QUERY_BYTES_MAX = 8000;

export const hasLogin = () => sessionStorage.getItem(LOGIN) !== null;
export const forgetLogin = () => sessionStorage.removeItem(LOGIN);

/** Takes a token, or `user:password`. */
export function keepLogin(secret) {
  const header = secret.includes(":") ? `digest ${secret}` : `Bearer ${secret.trim()}`;
  // A header is bytes, and fetch throws at a line break.
  sessionStorage.setItem(LOGIN, String.fromCharCode(...new TextEncoder().encode(header.replace(/[\0\r\n]/g, ""))));
}

export async function ask(name, query = {}, { method = "GET", signal, patienceMs = PATIENCE_MS } = {}) {
  const given = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  if (given.length > QUERY_BYTES_MAX) throw new Error("A path or name is too long to ask for over HTTP.");
  let response, answer;
  try {
    response = await fetch(`api/${name}?${given}`, {
      method,
      signal: AbortSignal.any([AbortSignal.timeout(patienceMs), ...(signal ? [signal] : [])]),
      redirect: "error",
      headers: hasLogin() ? { Authorization: sessionStorage.getItem(LOGIN) } : {},
    });
    answer = await response.json();
  } catch {
    throw new Error(response ? `The server has answered with status ${response.status}.` : "The server does not answer.");
  }
  if (!response.ok) throw new Error(`${answer.error[0].toUpperCase()}${answer.error.slice(1)}.`);
  return answer;
}

/** Runs `work` again and again while the tab is in view, and less often if it takes long. */
export async function repeat(signal, restMs, work, restPerWork = 10) {
  while (!signal?.aborted) {
    const began = performance.now();
    await work();
    const earnedMs = Math.min(REST_MAX_MS, restPerWork * (performance.now() - began));
    await new Promise((then) => setTimeout(then, Math.max(restMs, earnedMs)));
    if (document.hidden) await new Promise((then) => document.addEventListener("visibilitychange", then, { once: true }));
  }
}
