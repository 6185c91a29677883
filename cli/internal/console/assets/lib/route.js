// Addresses. A place is in the fragment, as in #/sessions/ID/context?request=3, so the server has only one page.

/** @returns {Route} */
export function current() {
  const hash = location.hash.slice(1);
  const mark = hash.includes("?") ? hash.indexOf("?") : hash.length;
  return { path: hash.slice(0, mark).split("/").filter(Boolean).map(decode), query: new URLSearchParams(hash.slice(mark + 1)) };
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a stray %, which names nothing either way
  }
}

/** A query string with its "?", and without what is empty. @param {Query} query */
export function search(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value === undefined || value === "" ? [] : [[name, String(value)]]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @param {string[]} path @param {Query} query */
export const link = (path, query = {}) => `#/${path.filter(Boolean).map(encodeURIComponent).join("/")}${search(query)}`;

/** @param {string} id @param {Query} query */
export const sessionLink = (id, tab = "", query = {}) => link(["sessions", id, tab], query);

/** @param {string} id @param {number} seq */
export const eventLink = (id, seq) => sessionLink(id, "", { event: seq });

/** @type {ReturnType<typeof setTimeout> | undefined} */
let waiting;
addEventListener("hashchange", () => clearTimeout(waiting));

/** Notes a change within a page in the address, with no step in the history. @param {string} address */
export function remember(address) {
  // Browsers refuse more than a few such changes a second, and a slider makes many.
  clearTimeout(waiting);
  const from = location.hash;
  waiting = setTimeout(() => location.hash === from && history.replaceState(null, "", address), 120);
}
