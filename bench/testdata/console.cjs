// Prints the figures of ../console_test.go as JSON.
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [url, token] = process.argv.slice(2);
const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor(q * (values.length - 1))];

(async () => {
  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(`${url}/#token=${token}`);
  const opens = [];
  for (let round = 0; round < 7; round++) {
    await page.evaluate(() => (location.hash = "#/sessions"));
    await page.waitForSelector(".entry");
    // From leaving the list to the frame after the latest rows are on the page, and after the whole log is.
    opens.push(await page.evaluate(() => {
      const start = performance.now();
      const when = (holds) => new Promise(function look(done) {
        requestAnimationFrame(() => (holds() ? requestAnimationFrame(() => done(performance.now() - start)) : look(done)));
      });
      location.hash = "#/sessions/s";
      return Promise.all([
        when(() => document.querySelector(".window")?.textContent.includes("Run completed")),
        when(() => /^10,\d{3} events$/.test(document.querySelector(".tools .hint")?.textContent)),
      ]);
    }));
  }
  const frames = await page.evaluate(async () => {
    const list = document.querySelector(".virtual");
    const times = [];
    for (let last = await new Promise(requestAnimationFrame); times.length < 600; ) {
      list.scrollTop += times.length ? 100 : -list.scrollHeight;
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    if (list.scrollTop < 30_000) throw new Error("it did not scroll");
    return times;
  });
  const [shown, whole] = [0, 1].map((n) => quantile(opens.map((times) => times[n]), 0.5));
  console.log(JSON.stringify({ "ms-to-open": shown, "ms-to-whole": whole, "ms/frame": quantile(frames, 0.5), "ms/frame-p99": quantile(frames, 0.99) }));
  await browser.close();
})();
