// Clicks twice on every button that changes something. The model is actionsModel in ../node_test.go.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { api, button, eventsOf, go, open, isChange, page, reaches, sees, token, until, url, visit } from "./console_browser.mjs";

/** Returns the names of the console's buttons that change something, and checks that it has no other way to do that. */
function commandsInTheSource(assets) {
  const files = readdirSync(assets, { recursive: true }).filter((name) => name.endsWith(".js")).sort();
  const source = (name) => readFileSync(join(assets, name), "utf8");
  const filesWith = (pattern) => files.filter((name) => pattern.test(source(name)));
  assert.deepEqual(filesWith(/\bfetch\(|XMLHttpRequest|sendBeacon/), ["lib/api.js"]);
  // Markdown is posted only to be parsed, which changes nothing.
  assert.deepEqual(filesWith(/\bmethod\b *[:,}]/), ["ui/markdown.js", "ui/post.js"], "change things with commandButton or commandDialog");
  assert.deepEqual(filesWith(/\/post\.js"/), ["session/composer.js", "ui/command.js"], "change things with commandButton or commandDialog");
  const uses = files.filter((name) => name !== "ui/command.js").flatMap((name) => [...source(name).matchAll(/\bcommand(?:Button|Dialog)\(\s*([^,]*)/g)]);
  return ["send", ...uses.map((use) => JSON.parse(use[1]))].sort();
}

const posts = [];
const loading = new Set();
page.on("request", (request) => {
  if (isChange(request)) posts.push(request.url());
  if (!request.url().includes("/stream")) loading.add(request);
});
for (const end of ["requestfinished", "requestfailed"]) page.on(end, (request) => loading.delete(request));

/** While this is pending, the page gets no answer to what it posts. */
let answersHeld = Promise.resolve();

// The page's clock stands still between the two clicks but for the gap, so that a busy machine cannot stretch it.
// It is years behind the server's, so that no session looks as if it had been quiet for long.
let pageTime = Date.UTC(2020, 0);
const stopClock = () => page.clock.pauseAt((pageTime += 3_600_000));

/** Waits for a button to be enabled, with no real wait for the pause of one that is new. Leaves the clock stopped. */
async function aim(target) {
  await target.waitFor();
  await stopClock();
  await until("the button is at rest", async () => {
    await page.clock.runFor(800);
    await sleep(20);
    return !loading.size && (await target.isEnabled());
  });
  await target.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await target.boundingBox();
  return [x + width / 2, y + height / 2];
}

/**
 * Clicks twice on the spot where a button is, and returns what the page posted.
 * Unless the server is to be slow, the second click comes when `reacted` holds on the server and the page has heard of it.
 */
async function clickTwice(target, { gap, slow }, reacted = async () => true) {
  const spot = await aim(target);
  const before = posts.length;
  let release = () => undefined;
  if (slow) answersHeld = new Promise((resolve) => (release = resolve));
  await page.mouse.click(...spot);
  await until("the first click has had its effect", reacted);
  for (let passed = 0; passed < gap; passed += 50) {
    await sleep(slow ? 0 : 30);
    await until("the page has its answers", () => slow || !loading.size);
    await page.clock.runFor(50);
  }
  await page.mouse.click(...spot);
  release();
  await page.clock.resume();
  // The page's requests are reported in order, so any that the second click made comes before this one.
  await Promise.all([page.waitForEvent("requestfinished", (request) => request.url().endsWith("?marker")), page.evaluate(() => fetch("icon.svg?marker").then((r) => r.text()))]);
  await until("the page has its answers", () => !loading.size);
  return posts.slice(before);
}

const dialog = page.locator("dialog[open]");
const clicked = new Set();

/** Clicks twice on a button, and checks that there was one request and that a count on the server went up by one. */
async function doesOnce(target, clicks, count, settled = async () => true) {
  const name = (await target.getAttribute("data-command")) ?? (await target.getAttribute("aria-label")).toLowerCase();
  const before = await count();
  const posted = await clickTwice(target, clicks, async () => (await count()) > before && settled());
  const what = `${name}, ${JSON.stringify(clicks)}`;
  assert.equal(posted.length, 1, `${what}: ${posted}`);
  assert.equal(await count(), before + 1, what);
  clicked.add(name);
}

/** Clicks twice on a button that opens a dialog, and checks that there is one dialog and that nothing was changed. */
async function opensOnce(target, clicks) {
  assert.deepEqual(await clickTwice(target, { ...clicks, slow: false }), []);
  await dialog.first().waitFor();
  assert.equal(await dialog.count(), 1);
}

const sessions = async () => (await api("/sessions")).total;
const counter = (session, type) => async () => (await eventsOf(session, type)).length;
const has = (session, status) => async () => (await api(`/sessions/${session}`)).status === status;

async function everyButton(clicks, name) {
  await go("#/sessions");
  await opensOnce(button("New session"), clicks);
  await page.getByLabel("Prompt").fill(`ask ${name}`);
  await doesOnce(button("Start"), clicks, sessions);
  const id = (await api("/sessions")).sessions[0].session;

  // Each answer brings the next call's card to the same spot.
  const decided = counter(id, "approval.decided");
  await sees(".approval", "touch");
  await doesOnce(button("Approve"), clicks, decided, has(id, "waiting"));
  await sees(".approval", "mkdir");
  await opensOnce(button("Deny…"), clicks);
  await doesOnce(button("Deny", dialog), clicks, decided, has(id, "waiting"));
  await sees(".approval", "cp ");
  await doesOnce(button("Always in this session"), clicks, decided, has(id, "waiting"));
  await sees(".approval", "rm ");

  // Cancel and Resume take each other's place.
  await doesOnce(button("Cancel"), clicks, counter(id, "cancel.requested"), has(id, "cancelled"));
  await doesOnce(button("Resume"), clicks, counter(id, "session.resumed"), has(id, "running"));
  await page.getByLabel("Message").fill("steer");
  await doesOnce(button("Send"), clicks, counter(id, "message.user"));
  await api(`/sessions/${id}/cancel`, {});
  await page.locator(".row:last-child", { hasText: "Run cancelled" }).waitFor();
  await sees(".vitals", "cancelled");

  await opensOnce(button("Rewind to before this call"), clicks);
  await sees("dialog tr", name);
  await doesOnce(button("Rewind", dialog), clicks, counter(id, "rewind.applied"));
  await opensOnce(button("Fork"), clicks);
  await doesOnce(button("Fork", dialog), clicks, sessions);
  await sees(".vitals", "fork of");

  // Each answer brings the next question, with the same options, to the same spot.
  const asker = `asker-${name}`;
  await api("/sessions", { session: asker, prompt: "question" });
  await open(asker);
  await sees(".approval", "First?");
  await doesOnce(button("blue"), clicks, counter(asker, "wait.ended"), has(asker, "waiting"));
  await sees(".approval", "Second?");
  await opensOnce(button("Answer…"), clicks);
  await page.getByLabel("Your answer").fill("green");
  await doesOnce(button("Send", dialog), clicks, counter(asker, "wait.ended"), has(asker, "waiting"));
  await sees(".approval", "Third?");
  assert.deepEqual((await eventsOf(asker, "wait.ended")).map((event) => event.data.answer), ["blue", "green"]);
  await api(`/sessions/${asker}/cancel`, {});
}

/** Moves the stopped clock on in small steps until the page shows something, which has then only just appeared. */
const afterAMoment = (shown) =>
  until("the page has changed", async () => {
    await page.clock.runFor(50);
    return shown();
  });

/** On the page of approvals, the card below is another session's, and moves up. */
async function acrossSessions() {
  for (const session of ["one", "two", "three"]) {
    await api("/sessions", { session, prompt: `write ${session}` });
    await reaches(session, "waiting");
  }
  await go("#/approvals");
  await sees(".approval", "three");
  await doesOnce(button("Approve"), { gap: 500 }, counter("one", "approval.decided"), has("one", "completed"));

  // Somebody else answers just before the user clicks, so the first click already meets another card.
  await until("the first card has gone", async () => (await page.locator(".approval").count()) === 2);
  await aim(button("Approve"));
  const [approval] = (await api("/sessions/two")).approvals;
  await api(`/sessions/two/approvals/${approval.approval_id}/deny`, {});
  await afterAMoment(async () => (await page.locator(".approval").count()) === 1);
  assert.ok(await button("Approve").isDisabled(), "a card that has moved takes a click");
  await page.clock.resume();

  // A message that arrives meanwhile changes the card.
  await aim(button("Approve"));
  await api("/sessions/three/messages", { text: "Stop, do not write" });
  await afterAMoment(() => page.locator(".approval .notice", { hasText: "Stop, do not write" }).isVisible());
  assert.ok(await button("Approve").isDisabled(), "a card that has changed takes a click");
  await page.clock.resume();

  // A toast that lies over a button goes with the first click.
  const [x, y] = await aim(button("Approve"));
  await page.evaluate(async ([left, top]) => {
    (await import("./ui/feedback.js")).toast("In the way");
    Object.assign([...document.querySelectorAll(".toast")].at(-1).style, { position: "fixed", left: `${left - 20}px`, top: `${top - 10}px` });
  }, [x, y]);
  const before = posts.length;
  await page.mouse.click(x, y);
  await page.clock.runFor(500);
  await page.mouse.click(x, y);
  await page.clock.resume();
  await open("three");
  assert.deepEqual(posts.slice(before), []);
  assert.equal(await counter("three", "approval.decided")(), 0);
  // The message came before the call ran, so the timeline has it there.
  await sees(".bubble", "Stop, do not write");
  await sees(".row:last-child", "write_file");
}

await visit(async () => {
  await page.clock.install({ time: pageTime });
  await page.route("**/v1/**", async (route) => {
    if (!isChange(route.request())) return route.continue();
    const response = await route.fetch();
    await answersHeld;
    return route.fulfill({ response });
  });
  await page.goto(`${url}/#token=${token}`);
  await acrossSessions();
  for (const [round, clicks] of [{ gap: 150, slow: true }, { gap: 500 }].entries()) {
    clicked.clear();
    await everyButton(clicks, `file${round}`);
    assert.deepEqual([...clicked].sort(), commandsInTheSource(process.argv[4]), "each button that changes something needs a step in everyButton");
  }
});
