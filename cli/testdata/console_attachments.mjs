// The console shows the images of a prompt and of a result. The session is made in ../attachments_test.go.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { button, open, page, sees, token, until, url, visit } from "./console_browser.mjs";

const widthOf = (selector) => page.locator(selector).evaluate((image) => image.naturalWidth);

await visit(async () => {
  await page.goto(`${url}/#token=${token}`);
  await sees(".entry");
  await open("s");
  await until("the prompt's image shows", async () => (await widthOf(".bubble img")) === 30);
  await page.locator(".handle", { hasText: "read_file" }).click();
  await until("the result's image shows", async () => (await widthOf(".detail img")) === 30);
  await sees(".bubble .text", "<svg onload=alert(1)/>");

  const saved = page.waitForEvent("download");
  await button("Download", page.locator("figure", { hasText: "1 page" })).click();
  const file = await saved;
  assert.equal(file.suggestedFilename(), "paper.pdf");
  assert.match(readFileSync(await file.path(), "utf8"), /^%PDF-/);
});
