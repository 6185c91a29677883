// Prints the figures of ../console_test.go as JSON.
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [url, token] = process.argv.slice(2);
const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor(q * (values.length - 1))];

(async () => {
  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  const opens = [];
  let page;
  for (let round = 0; round < 7; round++) {
    await page?.close();
    page = await browser.newPage({ viewport: { width: 1280, height: 800 } }); // with an empty cache
    // From the start of navigation to the frame after the whole log is on the page.
    await page.addInitScript(() => {
      const whole = () => /^10,\d{3} events$/.test(document.querySelector(".tools .hint")?.textContent) && document.querySelector(".window > *");
      window.opened = new Promise(function look(done) {
        requestAnimationFrame(() => (whole() ? requestAnimationFrame(() => done(performance.now())) : look(done)));
      });
    });
    await page.goto(`${url}/#/sessions/s?token=${token}`);
    opens.push(await page.evaluate(() => window.opened));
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
  console.log(JSON.stringify({ "ms-to-open": quantile(opens, 0.5), "ms/frame": quantile(frames, 0.5), "ms/frame-p99": quantile(frames, 0.99) }));
  await browser.close();
})();
