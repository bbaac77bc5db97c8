import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { LAMP, studio } from "./support.js";

const BREAKS = "This run breaks it in 2 steps, whatever follows";

test("verdicts are stale after an edit or a change to an include, and go with their file", async (context) => {
  const files = { "a.csm": 'include "b.csm"\nproperty more: AG true\n', "b.csm": LAMP };
  const { page, folder, field, tab, press, see } = await studio(context, files);
  const stale = page.getByRole("tabpanel").getByText("Stale:");
  await tab("Check", "Check");
  await see("✗ fails");
  await field("CXL").fill(`${files["a.csm"]}// more`);
  await stale.waitFor();
  await press("Undo");
  await stale.waitFor({ state: "hidden" });
  writeFileSync(join(folder, "b.csm"), LAMP.replace("On -> Dim", "On -> On"));
  await page.evaluate(() => globalThis.dispatchEvent(new Event("focus")));
  await stale.waitFor();
  await field("Project").selectOption("b.csm");
  await page.getByText("✗ fails").waitFor({ state: "detached" });
  assert.equal(await stale.isVisible(), false);
});

test("each tab lights its own state, and none after an edit", async (context) => {
  const { field, tab, press, see, lit, offered, page } = await studio(context, { "m.csm": LAMP });
  await tab("Check", "Check");
  await press(BREAKS);
  await page.keyboard.press("End");
  await offered();
  assert.deepEqual(await lit(), ["Dim"]);
  for (const name of ["Why", "Game", "Product", "Check", "Edit"]) {
    await tab(name);
    assert.deepEqual(await lit(), [], name);
  }
  await tab("Why");
  await field("Property").selectOption("dark");
  await press("Use the run's present state");
  await see("in the lit state");
  await tab("Step", "Back");
  assert.deepEqual(await lit(), ["On"]);
  await tab("Why");
  assert.deepEqual(await lit(), ["Dim"]);
  await field("CXL").fill(`${LAMP}// more`);
  assert.deepEqual(await lit(), []);
});

test("Step lights only the start that is picked", async (context) => {
  const { field, tab, lit, offered } = await studio(context, { "m.csm": "machine M initial A, B { node A, B, C; A -> C }" });
  await tab("Step", "New run");
  await offered();
  assert.deepEqual(await lit(), ["A"]);
  await field("M").selectOption("start at B");
  assert.deepEqual(await lit(), ["B"]);
});

test("Step preselects the run's move, and lights its edge also after an edit", async (context) => {
  const model = "system s interleaved\nvar n: 0..200\nmachine Other { node A, B; A -> B }\nmachine M {\n  node A, B, C\n  A -> C\n  A -> B do { n = randint(0, 200); }\n}\nproperty p: AG n != 150\n";
  const { field, tab, press, see, litEdges, offered } = await studio(context, { "m.csm": model });
  const chosen = (name) => field(name).evaluate((select) => select.value);
  await tab("Check", "Check");
  await press("This run breaks it in 1 step, whatever follows");
  await offered();
  assert.deepEqual([await chosen("Whose turn"), await chosen("M"), await litEdges()], ["M", "go to B, n = 150", ["edge A to B"]]);
  await field("CXL").fill(model.replace("  A -> C\n", "").replace("A, B, C", "C, A, B").replace("M {", "M initial A {").replace(/(machine Other.*\n)([^]*)/, "$2$1"));
  await see("The same steps, in the changed model");
  await offered();
  assert.deepEqual(await litEdges(), ["edge A to B"]);
  await field("CXL").fill(model.replace("(0, 200)", "(0, 100)"));
  await see("no longer gets this far");
  assert.deepEqual(await litEdges(), []);
  await press("Go on from step 0");
  await see("Step 0 of 0");
});

test("a long wait is taken by hand in one go", async (context) => {
  const { page, folder, tab, press, see, offered, run } = await studio(context, { "m.csm": "machine M { node A delay 3600000; node B; A -> B }" });
  await tab("Step", "New run");
  await see("Step 0 of 0");
  await offered();
  await press("Repeat it while it only counts");
  await see("Step 3599999 of 3599999");
  await offered();
  await press("Take this step");
  await see("Step 3600000 of 3600000");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Save trace")]);
  await download.saveAs(join(folder, "trace.json"));
  assert.match(run("replay", "m.csm", "trace.json").stdout, /follows all 3600000 steps/);
});
