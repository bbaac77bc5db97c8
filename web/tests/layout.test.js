import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { centre, example, studio } from "./support.js";

/** The controls that overlap another or stick out of their panel, and the nodes that are outside their frame. */
function flaws() {
  const { document, innerWidth } = globalThis;
  const box = (element) => element.getBoundingClientRect();
  const name = (element) => element.ariaLabel ?? element.textContent;
  const found = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
  for (const panel of document.querySelectorAll("#bar, #drawing, #source, #tabs, [role=tabpanel]:not([hidden])")) {
    if (panel.scrollWidth > panel.clientWidth) found.push(`${panel.id || panel.ariaLabel} is cut off`);
    const controls = [...panel.querySelectorAll("button, input, select, output, h1")].filter((control) => control.checkVisibility() && !control.closest(".frame, .controls"));
    controls.forEach((control, at) => {
      const a = box(control);
      const meets = (b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
      if (controls.slice(0, at).map(box).some(meets)) found.push(`${name(control)} overlaps`);
    });
  }
  for (const node of [...document.querySelectorAll(".frame .node")].filter((shape) => shape.checkVisibility())) {
    const [a, frame] = [box(node), box(node.closest(".frame"))];
    if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom) found.push(`${node.dataset.node} is out of view`);
  }
  return found;
}

test("in every tab and at two widths, nothing overlaps or is cut off", async (context) => {
  const { page, field, tab, press, offered } = await studio(context, { "m.cxl": example("sender-receiver.cxl"), "n.csm": example("redundant-sensors.csm") });
  const look = async (name) => {
    for (const width of [800, 1440]) {
      await page.setViewportSize({ width, height: 800 });
      await page.evaluate(async () => {
        for (let frames = 0; frames < 4; frames++) await new Promise(globalThis.requestAnimationFrame);
      });
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`) });
      assert.deepEqual(await page.evaluate(flaws), [], `${name} at ${width}`);
    }
  };
  const result = () => page.locator("[role=tabpanel]:not([hidden]) .result > div > *").first().waitFor();
  await press("node Wait");
  await look("Edit");
  for (const [name, verb] of [["Check", "Check"], ["Why", "Ask"], ["Game", "New game"], ["Product", "Draw"], ["Analyze", "Analyze"], ["Compare", "Compare"]]) {
    await tab(name, verb);
    await result();
    await look(name);
  }
  await tab("Check");
  await page.getByRole("button", { name: /^Deadlock 1/ }).click();
  await offered();
  await look("Step");
  await tab("Log");
  await field("Log").setInputFiles({ name: "rig.csv", mimeType: "text/csv", buffer: Buffer.from("put\n0\n1\n1\n") });
  await press("Play the log");
  await result();
  await look("Log");
  await field("Project").selectOption("n.csm");
  await page.waitForFunction(() => globalThis.document.title.startsWith("n.csm"));
  for (const name of ["Simulate", "Solve"]) {
    await tab(name);
    if (name === "Simulate") await field("runs").fill("3");
    await press(name);
    await result();
    await look(name);
  }
});

test("the drawing is zoomed, panned and fitted", async (context) => {
  const { page, part, press, drag } = await studio(context, { "m.cxl": example("sender-receiver.cxl") });
  const width = () => part("node Wait").evaluate((node) => node.getBoundingClientRect().width);
  const [before, narrow] = [await centre(part("node Wait")), await width()];
  await page.mouse.move(before.x, before.y);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -300);
  await page.keyboard.up("Control");
  await page.waitForFunction((least) => globalThis.document.querySelector('[aria-label="node Wait"]').getBoundingClientRect().width > least, narrow * 1.5);
  await press("Fit");
  await drag({ x: 700, y: 460 }, { x: 730, y: 420 });
  const after = await centre(part("node Wait"));
  assert.deepEqual([after.x - before.x, after.y - before.y].map(Math.round), [30, -40]);
  await press("Fit");
  assert.deepEqual(await centre(part("node Wait")), before);
});
