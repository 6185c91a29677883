// The console when answers are slow, lost or refused. The model is actionsModel in ../node_test.go.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { api, button, eventsOf, go, open, isChange, page, reaches, sees, token, until, url, visit } from "./console_browser.mjs";

const box = page.getByLabel("Message");
const dialog = page.locator("dialog[open]");
const said = async (session) => (await eventsOf(session, "message.user")).map((event) => event.data.text);
const holds = (control, text) => until(`the box holds ${JSON.stringify(text)}`, async () => (await control.inputValue()) === text);
const sessions = async () => (await api("/sessions")).total;

/** Lets the next POST reach the server, and keeps its answer back. The result lets the answer through or loses it. */
async function holdNextAnswer() {
  let decide;
  const decision = new Promise((resolve) => (decide = resolve));
  let used = false;
  await page.route("**/v1/**", async (route) => {
    if (used || !isChange(route.request())) return route.fallback();
    used = true;
    const response = await route.fetch();
    return (await decision) ? route.fulfill({ response }) : route.abort("connectionreset");
  });
  return { deliver: () => decide(true), lose: () => decide(false) };
}

const loseNextAnswer = async () => (await holdNextAnswer()).lose();

/** Answers the requests that match with 503, until the result is called. */
async function refuse(pattern) {
  const handler = (route) => route.fulfill({ status: 503, json: { error: { code: "nats_unavailable", message: "NATS is away" } } });
  await page.route(pattern, handler);
  return () => page.unroute(pattern, handler);
}

async function send(text) {
  await box.fill(text);
  await box.press("Enter");
}

const rows = {
  async "typing goes on during a send"() {
    await api("/sessions", { session: "talk", prompt: "hello" });
    await open("talk");
    const answer = await holdNextAnswer();
    await send("first");
    await page.keyboard.type("second");
    await page.keyboard.press("Enter");
    await page.keyboard.type("third, unfinished");
    answer.deliver();
    await sees(".bubble", "second");
    await page.locator(".sending").waitFor({ state: "hidden" });
    assert.deepEqual(await said("talk"), ["hello", "first", "second"]);
    assert.equal(await box.inputValue(), "third, unfinished");
  },

  async "a draft outlives a change of tab, of session, and a reload"() {
    await open("talk", "context");
    await open("played");
    assert.equal(await box.inputValue(), "");
    await open("talk");
    assert.equal(await box.inputValue(), "third, unfinished");
    await page.reload();
    assert.equal(await box.inputValue(), "third, unfinished");
  },

  async "a message whose answer is lost is sent once, and the same words later are sent again"() {
    await loseNextAnswer();
    await send("yes");
    await sees(".toast.bad", "safe to try again");
    await holds(box, "yes");
    await box.press("Enter");
    await sees(".toast", "already arrived");
    await send("yes");
    await until("the second has arrived", async () => (await said("talk")).length > 4);
    assert.deepEqual((await said("talk")).slice(3), ["yes", "yes"]);
  },

  async "so is one that fails after the user has typed more and left the page"() {
    await page.locator(".sending").waitFor({ state: "hidden" });
    const answer = await holdNextAnswer();
    await send("early");
    await page.keyboard.type("late");
    await open("talk", "context");
    answer.lose();
    await open("talk");
    await holds(box, "early\nlate");
    await page.reload();
    await box.press("Enter");
    await sees(".bubble", "late");
    assert.deepEqual((await said("talk")).slice(5), ["early", "late"]);
  },

  async "an unknown provider is an error in the dialog, which keeps its draft"() {
    const before = await sessions();
    await go("#/sessions");
    await button("New session").click();
    await page.getByLabel("Prompt").fill("write a.txt");
    await page.getByLabel("Model").fill("opnai/scripted");
    await button("Start").click();
    await sees("dialog .problem", '"opnai/scripted" has no known provider');
    assert.equal(await sessions(), before);
    await page.keyboard.press("Escape");
    await button("New session").click();
    assert.equal(await page.getByLabel("Prompt").inputValue(), "write a.txt");
  },

  async "a new session whose answer is lost is started once"() {
    const before = await sessions();
    await page.getByLabel("Model").fill("openai/scripted");
    await loseNextAnswer();
    await button("Start").click();
    await sees("dialog .problem", "safe to try again");
    await button("Start").click();
    await sees(".remark", "Run completed");
    assert.equal(await sessions(), before + 1);
    await go("#/sessions");
    await button("New session").click();
    assert.equal(await page.getByLabel("Prompt").inputValue(), "");
    await page.keyboard.press("Escape");
  },

  async "an undo whose answer is lost does not go on to the run before"() {
    const id = (await api("/sessions")).sessions[0].session;
    await api(`/sessions/${id}/messages`, { text: "write b.txt" });
    await reaches(id, "completed");
    await open(id, "changes");
    await button("Undo the last run").click();
    await sees("dialog tr", "b.txt");
    await loseNextAnswer();
    await button("Rewind", dialog).click();
    await sees("dialog .problem", "safe to try again");
    await button("Rewind", dialog).click();
    await sees(".toast", "Rewound");
    assert.equal((await eventsOf(id, "rewind.applied")).length, 1);
    assert.equal(readFileSync("a.txt", "utf8"), "new");
  },

  async "a fork of a played recording is made once, and replies with a live model"() {
    const before = await sessions();
    await open("played");
    await button("Fork").click();
    await page.getByLabel("Model").fill("openai/scripted");
    await loseNextAnswer();
    await button("Fork", dialog).click();
    await sees("dialog .problem", "safe to try again");
    await button("Fork", dialog).click();
    await sees(".vitals", "fork of");
    assert.equal(await sessions(), before + 1);
    await send("and now?");
    await sees(".is-said", "heard and now?");
  },

  async "downloads are exact"() {
    const downloaded = async (target) => {
      const [download] = await Promise.all([page.waitForEvent("download"), target.click()]);
      return readFileSync(await download.path());
    };
    await api("/sessions", { session: "out", prompt: "publish binary" });
    await reaches("out", "completed");
    await open("out", "outputs");
    const original = readFileSync("binary");
    await sees(".vitals", `${original.length} B`);
    assert.deepEqual(await downloaded(button("Download")), original);
    await open("out", "context");
    await sees(".proof", "Rebuilt");
    const sent = await fetch(`${url}/v1/sessions/out/requests/2/body`, { headers: { Authorization: `Bearer ${token}` } });
    assert.deepEqual(await downloaded(button("Download the request")), Buffer.from(await sent.arrayBuffer()));
  },

  async "the proof of one request does not stay for another that could not be loaded"() {
    const allow = await refuse("**/requests/1");
    await button("Previous request").click();
    await sees(".notice.bad", "NATS is away");
    assert.equal(await page.locator(".proof").innerText(), "");
    await allow();
  },

  async "the audit's verdict goes when a check fails"() {
    await go("#/audit");
    await sees(".notice.good", "is sound");
    const allow = await refuse("**/v1/verify");
    await button("Check again").click();
    await sees(".notice.bad", "NATS is away");
    assert.equal(await page.locator(".notice.good, .stats").count(), 0);
    await allow();
    await button("Check again").click();
    await sees(".notice.good", "is sound");
  },

  async "a page that cannot be refreshed says so until it can"() {
    for (const [hash, shows, pattern] of [
      ["#/approvals", ".empty", "**/v1/approvals"], ["#/sessions", ".entry", "**/v1/sessions?*"], ["#/sessions/talk", ".bubble", "**/v1/sessions/talk"],
    ]) {
      await go(hash);
      await sees(shows);
      const allow = await refuse(pattern);
      await api("/sessions/talk/messages", { text: hash });
      await sees(".outdated", "NATS is away");
      await allow();
      await api("/sessions/talk/messages", { text: "again" });
      await page.locator(".outdated").waitFor({ state: "detached" });
    }
  },

  async "so does a timeline that has no stream"() {
    const allow = await refuse("**/v1/sessions/out/stream*");
    await open("out");
    await sees(".problems", "not being updated");
    await allow();
    await page.locator(".problems .notice").waitFor({ state: "detached" });
  },
};

await visit(async () => {
  await page.goto(`${url}/#token=${token}`);
  for (const [name, steps] of Object.entries(rows)) {
    console.log(name);
    await steps();
  }
});
