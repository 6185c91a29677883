// Keeps a click from changing something that the user did not aim at. The second click of a double click arrives after
// the page has reacted to the first, so the button under the pointer may be another one by then.

/** How long a button stays disabled, in ms. It is longer than the 500 ms that systems allow between the clicks of a double click. */
const pauseLength = 700;
/** How far the pointer may move within a double click, in pixels. */
const drift = 8;
/** The buttons that change something. */
const commands = "button[data-command]";

/** @type {WeakMap<HTMLButtonElement, ReturnType<typeof setTimeout>>} */
const pauses = new WeakMap();
/** @type {WeakSet<HTMLButtonElement>} */
const working = new WeakSet();

/** @param {HTMLButtonElement} button */
export function endPause(button) {
  clearTimeout(pauses.get(button));
  button.disabled = working.has(button);
}

/** @param {HTMLButtonElement} button */
function pause(button) {
  clearTimeout(pauses.get(button));
  button.disabled = true;
  pauses.set(button, setTimeout(() => endPause(button), pauseLength));
}

/** Does work with its button disabled, until a moment after it has ended. @param {HTMLButtonElement} button @param {() => Promise<unknown>} work */
export async function whileDisabled(button, work) {
  if (button.disabled) return;
  working.add(button);
  button.disabled = true;
  try {
    await work();
  } finally {
    working.delete(button);
    pause(button);
  }
}

/** Where in the window each of those buttons is. */
const measure = () => new Map([.../** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll(commands))].map((button) => [button, button.getBoundingClientRect()]));
let places = measure();

function pauseNewAndMoved() {
  const before = places;
  places = measure();
  for (const [button, now] of places) {
    const old = before.get(button);
    if (!old || Math.abs(now.x - old.x) >= 1 || Math.abs(now.y - old.y) >= 1) pause(button);
  }
}

new MutationObserver(pauseNewAndMoved).observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ["open", "hidden"] });
// The user expects what their own scrolling, typing or resizing moves.
for (const type of ["scroll", "input", "resize"]) addEventListener(type, () => (places = measure()), { capture: true, passive: true });

/** @type {{click: MouseEvent, command: Element | null} | undefined} */
let previous;

// A dialog or a toast that the first click closes uncovers buttons that are neither new nor moved.
addEventListener("click", (click) => {
  // A click that comes from the keyboard has no position.
  if (!click.detail || !(click.target instanceof Element)) return;
  const command = click.target.closest(commands);
  const first = previous?.click;
  const isSecond = first && click.timeStamp - first.timeStamp < pauseLength && Math.hypot(click.x - first.x, click.y - first.y) <= drift;
  if (isSecond && command !== previous?.command) {
    click.preventDefault();
    click.stopPropagation();
    return;
  }
  previous = { click, command };
}, { capture: true });
