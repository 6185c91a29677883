// What the scripts that drive the console share. Their first two arguments are the server's address and a token.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** It bounds every wait. Only a failing test uses it up. */
const patience = 90_000;

export const [url, token] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
export const page = await browser.newPage();
page.setDefaultTimeout(patience);
const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
page.on("request", (request) => request.url().replace(/^blob:/, "").startsWith(url) || faults.push(`it asked for ${request.url()}`));

/** Reports whether a request of the page asks the server to change something. */
export const isChange = (request) => request.method() === "POST" && !request.url().endsWith("/markdown");
export const button = (name, within = page) => within.getByRole("button", { name, exact: true }).first();
export const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const go = (hash) => page.evaluate((to) => (location.hash = to), hash);

/** Calls the API from outside the page. With a body it posts. */
export async function api(path, body) {
  const response = await fetch(`${url}/v1${path}`, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers: { Authorization: `Bearer ${token}` } });
  const answer = await response.json();
  assert.ok(response.ok, `${path}: ${answer.error?.message}`);
  return answer;
}

export const eventsOf = async (session, type) => (await api(`/sessions/${session}/events`)).events.filter((event) => event.type === type);

export async function until(what, holds) {
  for (const deadline = Date.now() + patience; !(await holds()); await sleep(10)) assert.ok(Date.now() < deadline, `waited in vain until ${what}`);
}

/** Waits until a session has a status, and returns it. */
export async function reaches(session, status) {
  let now;
  await until(`${session} is ${status}`, async () => (now = await api(`/sessions/${session}`)).status === status);
  return now;
}

/** Opens a session's page, and waits until that has replaced the one before. */
export async function open(session, tab = "") {
  await go(`#/sessions/${session}${tab && `/${tab}`}`);
  await page.locator(`.tabs [aria-current][href="#/sessions/${session}${tab && `/${tab}`}"]`).waitFor();
}

/** Runs the steps, checks that the page had no fault, and closes the browser. */
export async function visit(steps) {
  try {
    await steps();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.log(faults, page.url(), await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
