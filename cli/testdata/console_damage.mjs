// The console's page of session "s", which was running when its last commits were lost.
import assert from "node:assert/strict";
import { button, open, page, sees, token, url, visit } from "./console_browser.mjs";

await visit(async () => {
  await page.goto(`${url}/#token=${token}`);
  await open("s");
  for (const text of ["gone from the store's files", "Fork from here", "spool erase s"]) await sees("header .notice.bad", text);
  await sees("header", "damaged");
  const offered = { resume: await button("Resume").count(), fork: await button("Fork").count(), message: await page.getByLabel("Message").count() };
  assert.deepEqual(offered, { resume: 0, fork: 0, message: 0 });

  await button("Fork from here").dispatchEvent("click");
  const dialog = page.locator("dialog[open]");
  await dialog.getByLabel("New session's id").fill("again");
  await button("Fork", dialog).click();
  await sees("header .vitals", "fork of s");
});
