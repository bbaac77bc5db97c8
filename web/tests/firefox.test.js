// Playwright needs a patched Firefox, so Puppeteer drives the one that is installed.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { LAMP, installed, server } from "./support.js";

test("in Firefox a model is edited, undone, checked, played, saved and reported", async (context) => {
  const { address, folder, read, run } = await server(context, { "m.csm": LAMP });
  const browser = await puppeteer.launch({ browser: "firefox", executablePath: installed("firefox-esr") ?? installed("firefox"), defaultViewport: { width: 1280, height: 800 } });
  context.after(() => browser.close());
  const [page, problems] = [await browser.newPage(), []];
  page.on("pageerror", (error) => problems.push(error.message));
  const find = (selector) => page.waitForSelector(selector, { visible: true });
  const click = async (text, where = "") => (await find(`::-p-xpath(${where}//button[.="${text}"])`)).click();
  const see = (text) => page.waitForFunction((wanted) => globalThis.document.body.innerText.includes(wanted), {}, text);
  const written = (pattern) => page.waitForFunction((source) => new RegExp(source).test(globalThis.document.querySelector("textarea").value), {}, pattern.source);
  const lit = () => page.$$eval(".node.lit", (nodes) => nodes.map((node) => node.dataset.node));
  const centre = async (node) => (await find(`[data-node="${node}"]`)).evaluate((shape) => {
    const { x, y, width, height } = shape.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  });
  const control = async (key) => {
    await page.keyboard.down("Control");
    await page.keyboard.press(key);
    await page.keyboard.up("Control");
  };
  const tab = async (name) => {
    await click(name, '//*[@role="tablist"]');
    await click(name, `//*[@role="tabpanel"][@aria-label="${name}"]`);
  };

  await page.goto(address);
  await centre("On");
  await page.focus("textarea");
  await control("End");
  await page.keyboard.type("property more: EF Lamp.Of");
  await find('[role=option][aria-label="Off"]');
  await page.keyboard.press("Tab");
  await page.waitForSelector(".backdrop .line:last-child .state");
  await written(/EF Lamp.Off$/);

  const [x, y] = await centre("On");
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 200, y, { steps: 3 });
  await page.mouse.up();
  await written(/light at /);
  const dropped = await centre("On");
  assert.ok(Math.hypot(dropped[0] - x - 200, dropped[1] - y) < 2, `${dropped}`);
  await control("z");
  await written(/node On emits light\n/);

  await tab("Check");
  await click("This run breaks it in 2 steps, whatever follows");
  await page.keyboard.press("End");
  await see("Step 2 of 2");
  assert.deepEqual(await lit(), ["Dim"]);
  await tab("Analyze");
  await see("3 of 3 states");

  await page.$eval('[aria-label="node Dim"]', (node) => node.focus());
  await page.keyboard.press("Enter");
  await page.keyboard.type("Low");
  await control("s");
  await written(/Lamp.Low/);
  await find('::-p-xpath(//output[.="saved"])');
  assert.equal(read("m.csm"), `${LAMP}property more: EF Lamp.Off`.replaceAll("Dim", "Low"));
  await page.reload();
  await centre("Low");
  await click("Undo");
  await written(/Lamp.Dim/);
  await click("Redo");
  await written(/Lamp.Low/);

  run("check", "m.csm", "--report", "report.html");
  await page.goto(pathToFileURL(join(folder, "report.html")).href);
  await click("Next");
  assert.deepEqual([await lit(), problems], [["On"], []]);
});
