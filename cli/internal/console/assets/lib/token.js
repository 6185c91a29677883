// The API's token. It stays with this tab, and never in the address bar or the history.
import { current, link } from "./route.js";
import { tabValue } from "./stored.js";

export const token = tabValue("token");

/** Takes a token out of the address: #token=T, or #/sessions/ID?token=T. Reports whether there was one. */
export function takeToken() {
  const { path, query } = location.hash.startsWith("#token=") ? { path: [], query: new URLSearchParams(location.hash.slice(1)) } : current();
  const given = query.get("token");
  if (given === null) return false;
  token.set(given);
  query.delete("token");
  history.replaceState(null, "", link(path, Object.fromEntries(query)));
  return true;
}

// A link that opens in a new tab starts with no token, so it asks the other tabs of this origin.
const tabs = new BroadcastChannel("spool.token");

/** @param {() => void} arrived is called when another tab has lent its token */
export function shareToken(arrived) {
  tabs.onmessage = ({ data }) => {
    if (data === "" && token.get()) tabs.postMessage(token.get());
    if (data !== "" && !token.get()) {
      token.set(data);
      arrived();
    }
  };
  if (!token.get()) tabs.postMessage("");
}
