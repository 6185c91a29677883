/**
 * A string that outlives a reload. Where the browser refuses storage, it lasts as long as the page.
 * @param {() => Storage} storage @param {string} key
 */
export function stored(storage, key) {
  let value = "";
  try {
    value = storage().getItem(key) ?? "";
  } catch {
    // It starts empty.
  }
  return {
    get: () => value,
    /** @param {string} next */
    set(next) {
      value = next;
      try {
        // The old value goes first, so that it does not come back after a reload if the new one is too large.
        storage().removeItem(key);
        if (next) storage().setItem(key, next);
      } catch {
        // It is only in memory.
      }
    },
  };
}

/** @type {Map<string, ReturnType<typeof stored>>} */
const ofTab = new Map();

/** A string that stays with this browser tab, and is the same for every caller that gives its name. @param {string} name */
export function tabValue(name) {
  const value = ofTab.get(name) ?? stored(() => sessionStorage, `spool.${name}`);
  ofTab.set(name, value);
  return value;
}
