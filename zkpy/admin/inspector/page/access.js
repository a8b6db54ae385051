// What the caller may see, and how to see more.

import { ask, forgetLogin, hasLogin, keepLogin } from "./api.js";
import { el, fill } from "./dom.js";
import { button, card, dialog, form, notice } from "./parts.js";

const howTo = () => [
  el("p", "On the server's machine, as the server's user, run ", el("code", "zkpy ui"), " and open the address that it prints."),
  el("p.faint", "The token is in zkpy-admin.token in dataDir, and is new at each start. A super user's login works too."),
];

const announce = () => dispatchEvent(new Event("login"));

export function offerLogin() {
  const label = "Token, or user:password";
  const outcome = el(".stack", hasLogin() && notice("warn", "The server does not accept this tab's token. It may have restarted."));
  dialog("Unlock data and sessions", (close) => {
    async function tryLogin({ secret }) {
      keepLogin(secret);
      const answer = await ask("server").catch((error) => ({ error: error.message }));
      if (answer.access === "trusted") {
        close();
        announce();
      } else {
        forgetLogin();
        fill(outcome, notice("bad", answer.error ?? "That is neither the token nor a super user's login."));
      }
    }
    const input = el("input.grow", { name: "secret", type: "password", placeholder: label, "aria-label": label, required: "", autocomplete: "off" });
    return [howTo(), outcome, form(tryLogin, input, el("button.primary", "Unlock"), button("Cancel", close))];
  });
}

export function logOut() {
  forgetLogin();
  announce();
}

export const locked = (what) =>
  el(".row", el("span.faint.grow", `${what} needs the token, which `, el("code", "zkpy ui"), " prints."), button("Unlock…", offerLogin));

export const lockedView = () =>
  card(
    el("h2", "Paths and sessions are shown only on loopback, or with the token"),
    howTo(),
    el(".row", button("Enter the token…", offerLogin, "button.primary")),
  );
