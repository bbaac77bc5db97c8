import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { LAMP, centre, studio } from "./support.js";

const PARTS = "template blinker(out) {\n  machine Bulb {\n    var n: 0..1\n    node Lit emits out\n    Lit -> Lit do { n = 1 - n; }\n  }\n}\n";
const MAIN = '<cxl><include href="parts.csm"/><instance template="blinker" name="Left"><bind name="out" value="glow"/></instance>\n<property formula="AG (glow * Left.Bulb.Lit * {Left.Bulb.n &lt; 2})"/></cxl>\n';

test("a signal, an instance, a template and a variable are renamed across includes, undone and saved as one", async (context) => {
  const { page, field, enter, press, see, written, becomes, saved, read, run } = await studio(context, { "main.cxl": MAIN, "parts.csm": PARTS });
  for (const [title, name] of [["signal glow", "shine"], ["instance Left", "Port"], ["variable n", "phase"], ["template blinker", "flasher"]]) {
    await field("Name").selectOption(title);
    await enter("becomes", name);
    await page.locator("option", { hasText: `${title.split(" ")[0]} ${name}` }).waitFor({ state: "attached" });
  }
  await see("not saved: main.cxl, parts.csm");
  await press("Undo");
  await written("blinker");
  await press("Save");
  await saved();
  const renamed = MAIN.replaceAll("glow", "shine").replaceAll("Left", "Port").replace(".n ", ".phase ");
  await becomes(renamed);
  assert.deepEqual([read("main.cxl"), read("parts.csm")], [renamed, PARTS.replaceAll(/\bn\b/g, "phase")]);
  assert.equal(run("check", "main.cxl").status, 0);
});

test("a name that exists is refused", async (context) => {
  const { field, enter, press, told, text } = await studio(context, { "m.csm": LAMP });
  await press("input press");
  await enter("name", "light");
  await told("`light` would");
  assert.equal(await field("name").inputValue(), "press");
  await press("node On");
  await enter("name", "Off");
  await told("`Off`");
  await enter("Called", "light");
  await told("the signal `light` exists already");
  assert.equal(await text(), LAMP);
});

test("Ctrl-S saves the name that is being typed, and nothing while a field is refused", async (context) => {
  const { page, field, press, told, written, saved, read } = await studio(context, { "m.csm": LAMP });
  await press("node Dim");
  await page.keyboard.type("Low");
  await page.keyboard.press("Control+s");
  await written("Lamp.Low");
  await saved();
  assert.equal(read("m.csm"), LAMP.replaceAll("Dim", "Low"));
  await press("edge Low to Off");
  await field("guard").fill("(press");
  await page.keyboard.press("Control+s");
  await told("Nothing was saved");
  assert.equal(await field("guard").getAttribute("aria-invalid"), "true");
});

test("Ctrl-Z goes one step back, in a field, in the text and on the drawing", async (context) => {
  const { page, field, press, part, written, becomes, pointAt } = await studio(context, { "m.csm": LAMP });
  await press("edge Dim to Off");
  await page.keyboard.type("press");
  const guarded = LAMP.replace("Dim -> Off", "Dim -> Off when press");
  await becomes(guarded);
  await pointAt("\n");
  await page.keyboard.type("// note");
  await page.locator(".backdrop .comment").waitFor();
  await part("node On").press("ArrowRight");
  await written(" at ");
  await page.keyboard.press("Control+z");
  await becomes(`${guarded}// note`);
  await field("CXL").press("Control+z");
  await becomes(guarded);
  await press("edge Dim to Off");
  await page.keyboard.press("Control+z");
  await becomes(LAMP);
  await page.waitForFunction(() => globalThis.document.activeElement.ariaLabel === "guard" && globalThis.document.activeElement.value === "");
  await page.keyboard.press("Control+y");
  await becomes(guarded);
  await press("node On");
  await page.keyboard.type("Typed");
  await page.keyboard.press("Control+z");
  assert.equal(await field("name").inputValue(), "On");
  await becomes(guarded);
});

test("what is typed and at once erased can be undone", async (context) => {
  const { page, becomes, pointAt } = await studio(context, { "m.csm": LAMP });
  await pointAt("\n");
  await page.keyboard.type("// work");
  for (const key of ["Control+a", "Delete", "Control+z"]) await page.keyboard.press(key);
  await becomes(`${LAMP}// work`);
});

test("a name in a form is saved by Ctrl-S, and one in a field survives a reload", async (context) => {
  const { page, field, press, written, saved, read } = await studio(context, { "m.csm": LAMP });
  await field("Name").selectOption("signal light");
  await field("becomes").fill("glow");
  await page.keyboard.press("Control+s");
  await written("glow");
  await saved();
  assert.equal(read("m.csm"), LAMP.replaceAll("light", "glow"));
  await press("node Dim");
  await page.keyboard.type("Low");
  await page.reload();
  await written("Lamp.Low");
});

test("a revert takes back a whole rename, and a file that is gone can be saved", async (context) => {
  const { page, folder, field, enter, press, told, written, saved, read } = await studio(context, { "main.cxl": MAIN, "parts.csm": PARTS });
  await field("Name").selectOption("template blinker");
  await enter("becomes", "flasher");
  await written("flasher");
  await press("Revert");
  await told("main.cxl and parts.csm were loaded");
  await saved();
  rmSync(join(folder, "main.cxl"));
  await page.evaluate(() => globalThis.dispatchEvent(new Event("focus")));
  await told("main.cxl is gone");
  await press("Save");
  await saved();
  assert.equal(read("main.cxl"), MAIN);
});

test("a drag that outlasts a change of the text moves no other node", async (context) => {
  const { page, part, told, text } = await studio(context, { "m.csm": LAMP });
  const [{ x, y }, changed] = [await centre(part("node Dim")), LAMP.replace("  node On", "  node New\n  node On")];
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 90, y);
  await page.locator("textarea").fill(changed);
  await part("node New").waitFor();
  await page.mouse.up();
  await told("The text has changed meanwhile");
  assert.equal(await text(), changed);
  await part("node Off").press("Delete");
  await told("`Off` was the initial node");
});

test("an edit that cannot be applied gets a message", async (context) => {
  const model = `${LAMP}machine Row {\n  for i in 0..1 {\n    node Cell[i]\n  }\n}\n`;
  const { page, field, part, press, see, told, text, drag } = await studio(context, { "m.csm": model });
  const [cell, off] = [await centre(part("node Cell[0]")), await centre(part("node Off"))];
  await drag(cell, { x: cell.x + 30, y: cell.y + 30 });
  await told("`Cell[0]` comes from a loop");
  await page.keyboard.down("Shift");
  await drag(off, cell);
  await page.keyboard.up("Shift");
  await told("An edge ends at a node of the same machine");
  await press("edge Dim to Off");
  await field("guard").fill("(");
  await see("Not applied:");
  await press("node On");
  await told("is not a whole declaration");
  assert.equal(await text(), model);
});

test("a double click on a button adds one thing", async (context) => {
  const { page, part, press, written, text } = await studio(context, { "m.csm": LAMP });
  await press("node Dim");
  await part("Add edge").dblclick({ delay: 150 });
  await written("Dim -> Off\n  Dim -> Off");
  await page.keyboard.press("Control+z");
  await page.getByRole("button", { name: "Undo", disabled: true }).waitFor();
  assert.equal(await text(), LAMP);
});

test("a node stays where it is dropped, at any zoom, and a double click adds one there", async (context) => {
  const { page, part, press, written, told, drag, enter } = await studio(context, { "m.csm": LAMP });
  const assertAt = async (name, point) => {
    await page.locator("#drawing g[transform]").waitFor({ state: "detached" });
    const { x, y } = await centre(part(name).locator("rect"));
    assert.ok(Math.hypot(x - point.x, y - point.y) < 2, `${name} is at ${x}, ${y}, not ${point.x}, ${point.y}`);
  };
  for (const [name, dx, dy] of [["Off", 220, -10], ["Dim", 300, 30], ["On", -25, -70]]) {
    const from = await centre(part(`node ${name}`).locator("rect"));
    await drag(from, { x: from.x + dx, y: from.y + dy });
    await assertAt(`node ${name}`, { x: from.x + dx, y: from.y + dy });
    await press("Zoom out");
  }
  await drag(await centre(part("node On")), await centre(part("node Off")));
  await told("`Off` is in the way");
  await page.mouse.dblclick(640, 400);
  await written("node Node1 at");
  await assertAt("node Node1", { x: 640, y: 400 });
  await enter("name", "Broken");
  await written("node Broken at");
});

test("a reload keeps the open file, the unsaved texts of all files, and their history", async (context) => {
  const { page, field, part, press, see, becomes, read } = await studio(context, { "a.csm": LAMP, "b.csm": "machine B { node Idle }\n" });
  await field("CXL").fill(`${LAMP}// mine`);
  await field("Project").selectOption("b.csm");
  await part("node Idle").waitFor();
  await page.reload();
  await part("node Idle").waitFor();
  assert.equal(await field("Project").inputValue(), "b.csm");
  await see("not saved: a.csm");
  await press("Undo");
  await becomes(LAMP);
  await press("Redo");
  await becomes(`${LAMP}// mine`);
  assert.equal(read("a.csm"), LAMP);
});

test("a change on disk is loaded, and can be undone like a revert", async (context) => {
  const { page, folder, press, becomes, saved } = await studio(context, { "m.csm": LAMP });
  writeFileSync(join(folder, "m.csm"), `${LAMP}// theirs`);
  await page.evaluate(() => globalThis.dispatchEvent(new Event("focus")));
  await becomes(`${LAMP}// theirs`);
  await press("Undo");
  await becomes(LAMP);
  await press("Revert");
  await becomes(`${LAMP}// theirs`);
  await saved();
});

test("a machine gets a variable from a form, and the drawing shows it with actions, delays and edge names", async (context) => {
  for (const [file, model] of [["m.csm", "machine M {\n  node A\n  A -> A\n}\n"], ["m.cxl", '<cxl><machine name="M"><node name="A"/><edge from="A" to="A"/></machine></cxl>']]) {
    const { page, field, part, press, enter, written, saved, run } = await studio(context, { [file]: model });
    await press("node A");
    await enter("delay", "5");
    await enter("New variable", "count");
    await part("variable count: 0..3").waitFor();
    await press("edge A to A");
    await field("do").fill("count = (count + 1) % 4;");
    await enter("name", "tock");
    await written("tock");
    assert.match(await page.locator("#drawing svg").textContent(), /tock:.*count = .*delay 5/s);
    await press("Save");
    await saved();
    assert.match(run("check", file, "--count").stdout, /\b20 /);
  }
});
