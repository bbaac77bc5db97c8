import assert from "node:assert/strict";
import { test } from "node:test";
import { LAMP, example, studio } from "./support.js";

const QUEUE = `system queue continuous
param K = 2
var n: 0..K
machine Source { node Wait delay exponential(1); Wait -> Wait do { n = min(n + 1, K); } }
machine Server { node Work delay exponential(1); Work -> Work do { n = max(n - 1, 0); } }
measure length: average n
simulation runs 4 until 200 seed 1
`;

test("analyze works on the unsaved text, and its run plays on the drawing", async (context) => {
  const { page, field, tab, see, lit } = await studio(context, { "m.csm": LAMP });
  await field("CXL").fill(LAMP.replace("  Dim -> Off\n", ""));
  await tab("Analyze", "Analyze");
  await see("m.csm:6: the system can deadlock");
  await page.getByText("A run of 2 steps").first().click();
  await field("Step").press("End");
  assert.deepEqual(await lit(), ["Dim"]);
});

test("simulate and solve take parameters, and plot a sweep", async (context) => {
  const { page, field, tab, press, see } = await studio(context, { "m.csm": QUEUE });
  await tab("Solve", "Solve");
  await page.getByRole("cell", { name: /^(1|1\.0+|0\.9999+\d)$/ }).waitFor();
  await field("K").fill("3..4");
  await press("Solve");
  await page.getByRole("cell", { name: /^1\.(50*|4999+\d)$/ }).waitFor();
  assert.equal(await page.locator(".plots svg").locator("visible=true").count(), 1);
  await tab("Simulate");
  await field("K").fill("1,2");
  await field("runs").fill("3");
  await press("Simulate");
  await see("2 simulations");
  await see("K=2 3 runs");
  assert.equal(await page.locator(".plots svg").locator("visible=true").count(), 1);
  await field("K").fill("one");
  await press("Simulate");
  await see("K: `one` is not a number");
});

test("compare holds the text against its saved version, or another file", async (context) => {
  const changed = LAMP.replace("Dim -> Off", "Dim -> On");
  const { field, tab, press, see } = await studio(context, { "a.csm": LAMP, "b.csm": changed });
  await tab("Compare", "Compare");
  await see("✓ holds");
  await field("CXL").fill(changed);
  await press("Compare");
  await see("✗ fails");
  await press("Save");
  await see("Stale:");
  await field("Compare with").selectOption("b.csm");
  await press("Compare");
  await see("✓ holds");
});

test("a log plays on the drawing with its waits folded, up to the row that no run explains", async (context) => {
  const { field, tab, press, see, lit } = await studio(context, { "fan.csm": example("fan.csm") });
  const play = async (rows) => {
    const buffer = Buffer.from(`\uFEFFstep,hot,jammed,D0\n0,1,0,0\n1,1,0,1\n60,0,0,1\n${rows}`, "utf16le");
    await field("Log").setInputFiles({ name: "rig.csv", mimeType: "text/csv", buffer });
    await press("Play the log");
  };
  await tab("Log");
  await field("Columns").fill("D0=motor");
  await play("2061,0,0,0\n");
  await see("✓ holds");
  await press("Next");
  await see("then 49 equal steps");
  assert.deepEqual(await lit(), ["Starting"]);
  await play("1000,0,0,0\n");
  await see("No run explains row 3");
  await field("Step").press("End");
  assert.deepEqual(await lit(), ["RunningOn"]);
});

test("a long check shows each property's progress, and a cancel keeps the verdicts so far", async (context) => {
  const model = "var a: 0..2147483646 = 1\nmachine M { node A; A -> A do { a = a * 16807 % 2147483647; } }\nproperty quick: AG a != 16807\nproperty slow: AG a != 0\n";
  const { page, tab, press, see } = await studio(context, { "m.csm": model });
  await tab("Check", "Check");
  await page.getByRole("row", { name: "quick decided" }).waitFor();
  await page.getByRole("row", { name: "slow being checked…" }).waitFor();
  await press("Cancel");
  await see("it was interrupted");
  assert.match(await page.getByRole("region", { name: "quick" }).textContent(), /fails/);
});

test("a long simulation shows its progress and can be cancelled", async (context) => {
  const { field, tab, press, see } = await studio(context, { "m.csm": QUEUE });
  await tab("Simulate");
  await field("until").fill("1e13");
  await press("Simulate");
  await press("Cancel");
  await see("it was interrupted");
});
