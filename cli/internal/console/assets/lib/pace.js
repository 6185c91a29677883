// When things run: once a frame, after a wait, or again and again.

/** Resolves after a wait, or as soon as the signal aborts. @param {number} ms @param {AbortSignal} signal */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", done);
      resolve(undefined);
    };
    const timer = setTimeout(done, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", done);
  });
}

/** Gathers any number of calls into one, before the next frame. @param {() => void} work */
export function eachFrame(work) {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      work();
    });
  };
}

/**
 * Runs work one at a time. Calls that come meanwhile become one more run, so the last state is always the one shown.
 * @param {() => Promise<void>} work which handles its own errors @param {AbortSignal} signal @param {number} rest between runs, in ms
 */
export function serial(work, signal, rest = 0) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again && !signal.aborted) {
        again = false;
        await work();
        await sleep(rest, signal);
      }
    } finally {
      running = false;
    }
  };
}

/** Calls work now, and then at an interval while the page is in view. @param {number} ms @param {AbortSignal} signal @param {() => unknown} work */
export function every(ms, signal, work) {
  const tick = () => document.hidden || work();
  const timer = setInterval(tick, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", tick, { signal });
  work();
}
