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
        storage().setItem(key, next);
      } catch {
        // It is only in memory.
      }
    },
  };
}
