import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { example, studio } from "./support.js";

test("two machines are drawn, found to deadlock, repaired and saved, all by keyboard", async (context) => {
  const { page, field, enter, press, see, written, lit, run } = await studio(context);
  const edge = async (from, to, guard) => {
    await field("New edge from").selectOption(from);
    await field("leading to").selectOption(to);
    await press("Add edge");
    await page.getByRole("button", { name: `edge ${from} to ${to}` }).and(page.locator(".selected")).waitFor({ state: "attached" });
    await field("guard").fill(guard);
    await written(`to="${to}"${guard && ` guard="${guard}"`}/>`);
  };
  const machine = async (name, node, signal) => {
    await enter("Machine", name);
    await page.locator(`figure.selected[aria-label=${name}]`).waitFor();
    await enter("New node", node);
    await field("out").fill(signal);
    await written(`out="${signal}"`);
  };
  await enter("New project", "pair");
  await see("There is no machine yet");
  await machine("Client", "Ask", "req");
  await edge("Idle", "Ask", "");
  await edge("Ask", "Idle", "ack");
  await see("ack");
  assert.match(await page.getByRole("status").last().textContent(), /`ack`/);
  await machine("Server", "Answer", "ack");
  await edge("Answer", "Idle", "");
  await edge("Idle", "Answer", "!req * Client.Ask");
  await field("guard").fill("req * Cl");
  assert.equal(await page.locator("datalist option").first().getAttribute("value"), "req * Client.Idle");
  await field("guard").fill("req * Client.Idle");

  await press("Check", "tab");
  await field("New property").fill("served");
  await field("says").selectOption("one thing is answered by another");
  await field("if").fill("req");
  await enter("then", "ack");
  await written("<require");
  await press("Check");
  await press("Deadlock 1 of 1, after 1 step");
  assert.deepEqual(await lit(), ["Idle", "Idle"]);
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await lit(), ["Ask", "Idle"]);
  await see("Client waits at Ask for ack");

  await press("edge Idle to Answer");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type("req");
  await page.keyboard.press("ControlOrMeta+s");
  await page.getByText("saved", { exact: true }).waitFor();
  assert.match(run("check", "pair.cxl").stdout, /2 properties: 2 as expected/);
});

test("a save changes only what was edited, and undo takes it back", async (context) => {
  const text = `\uFEFF${example("sender-receiver.cxl").replaceAll("\n", "\r\n")}`;
  const { page, field, press, see, written, read } = await studio(context, { "m.cxl": text });
  const save = async () => {
    await see("not saved");
    await press("Save");
    await page.getByText("saved", { exact: true }).waitFor();
    return read("m.cxl");
  };
  await press("node Wait");
  await field("name").fill("Pause");
  await field("name").press("Enter");
  assert.equal(await save(), text.replaceAll('"Wait"', '"Pause"'));
  const node = page.getByRole("button", { name: "node Write" });
  await node.hover();
  await page.mouse.down();
  await page.mouse.move(40, 200);
  await page.mouse.up();
  await written('out="put" x=');
  await page.keyboard.down("Shift");
  await node.dragTo(page.getByRole("button", { name: "node Pause" }));
  await page.keyboard.up("Shift");
  await written('<edge from="Write" to="Pause"/>');
  await page.getByRole("button", { name: "node Resume" }).press("Delete");
  await page.getByRole("button", { name: "node Resume" }).waitFor({ state: "detached" });
  for (let edits = 0; edits < 4; edits++) await press("Undo");
  await written('"Wait"');
  assert.equal(await save(), text);
  await press("Redo");
  await written('"Pause"');
  // The drawing follows the text, and a click on the old one would be lost.
  await page.getByRole("button", { name: "node Pause" }).waitFor();
  await press("node Holds[2]");
  await see("It comes from a loop");
  await field("CXL").fill('<cxl><machine name="Typed"><node name="In"/></machine></cxl>');
  await page.getByRole("button", { name: "node In" }).waitFor();
});

test("a counterexample goes on by hand, and the saved trace replays", async (context) => {
  const text = `<cxl><input name="go"/><var name="n" type="int" min="0" max="2"/><machine name="M"><node name="A"/><node name="B"/><node name="C"/>
    <edge from="A" to="B"/><edge from="B" to="A" guard="go"/><edge from="B" to="C" guard="go" do="n = randint(1, 3);"/></machine>
    <property name="never-b" formula="AG !M.B"/></cxl>`;
  const { page, folder, field, press, see, lit, run } = await studio(context, { "m.cxl": text });
  await page.getByRole("button", { name: "node A" }).waitFor();
  await press("Check", "tab");
  await press("Check");
  await press("This run breaks it in 1 step, whatever follows");
  await page.keyboard.press("End");
  await page.locator("option", { hasText: "stay at B" }).waitFor({ state: "attached" });
  await field("go").check();
  await field("M").selectOption({ index: 3 });
  await press("Take this step");
  await see("This step is a fault: `n` would be 3");
  await field("M").selectOption("go to C, n = 2");
  await press("Take this step");
  await see("Step 2 of 2");
  assert.deepEqual(await lit(), ["C"]);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Save trace")]);
  await download.saveAs(join(folder, "trace.json"));
  assert.match(run("replay", "m.cxl", "trace.json").stdout, /follows all 2 steps/);
  await press("Back");
  assert.deepEqual(await lit(), ["B"]);
  await field("CXL").fill(text.replace('from="A" to="B"', 'from="A" to="C"'));
  await see("no longer gets this far");
  await press("New run");
  await see("Step 0 of 0");
});

test("a folded run goes on by hand, and is saved with all its steps", async (context) => {
  const text = `<cxl><machine name="M"><var name="n" min="0" max="30"/><node name="A" delay="100"/><node name="B"/>
    <edge from="A" to="B"/><edge from="B" to="A" do="n = min(n + 1, 30)"/></machine>
    <property name="few" formula="AG {M.n &lt; 30}"/></cxl>`;
  const { page, folder, press, see, run } = await studio(context, { "m.cxl": text });
  await page.getByRole("button", { name: "node A" }).waitFor();
  await press("Check", "tab");
  await press("Check");
  await press("This run breaks it in 3030 steps, whatever follows");
  for (let stop = 0; stop < 3; stop++) await page.keyboard.press("ArrowRight");
  await see("Step 3030 of 3030");
  await page.locator('[aria-busy="false"] option', { hasText: "stay at A" }).waitFor({ state: "attached" });
  await press("Take this step");
  await see("Step 3031 of 3031");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Save trace")]);
  await download.saveAs(join(folder, "trace.json"));
  assert.match(run("replay", "m.cxl", "trace.json").stdout, /follows all 3031 steps/);
});

const FORK = `<cxl><machine name="M"><node name="S"/><node name="L" out="p"/><node name="R"/>
  <edge from="S" to="S"/><edge from="S" to="L"/><edge from="S" to="R"/><edge from="L" to="S"/></machine>
  <property name="ctl" formula="EX AG p"/><property name="mu" formula="mu Z: p + box(Z)"/><property name="fair" formula="EG M.S"/></cxl>`;

test("subformulas and states lead to each other, and the product is drawn", async (context) => {
  const { page, field, press, see, lit } = await studio(context, { "m.cxl": FORK });
  await page.getByRole("button", { name: "node S" }).waitFor();
  await press("Why", "tab");
  await field("Property").selectOption("ctl");
  await press("Ask");
  await see("There is no such state");
  await press("p");
  await press("state 1");
  await see("✓ true");
  assert.deepEqual(await lit(), ["L"]);
  assert.deepEqual(await page.getByLabel("Subformulas").locator("td:last-child").allTextContents(), ["✗ false", "✗ false", "✓ true"]);
  await press("Product", "tab");
  await press("Draw");
  await see("3 of 3 states reachable");
  assert.equal(await page.getByLabel("Product graph").locator(".node").count(), 3);
  await field("Reduce to the signals").fill("q");
  await press("Draw");
  await see("no signal or node is `q`");
});

test("the checker wins the game whatever the user does", async (context) => {
  const { page, field, press, see, lit } = await studio(context, { "m.cxl": FORK });
  await page.getByRole("button", { name: "node S" }).waitFor();
  const start = async (name) => {
    await field("Defend").selectOption(name);
    await press("New game");
  };
  await press("Game", "tab");
  await start("ctl");
  await press("step to M L, and the claim that AG p is true");
  await see("In the lit state p is false. The checker wins.");
  assert.deepEqual(await lit(), ["S"]);
  await press("Take back your last move");
  await press("step to M R, and the claim that AG p is true");
  assert.deepEqual(await lit(), ["R"]);
  await start("fair");
  await press("a step that changes nothing");
  await see("is not fair");
  await start("mu");
  await page.getByRole("button", { name: /^the claim that box/ }).press("Enter");
  await see("The checker can keep this up for ever");
});

test("a run by hand shows queues and enums, and its saved trace replays", async (context) => {
  const text = `<cxl><enum name="Colour" values="White, Red"/><var name="link" type="queue[2] of Colour"/><machine name="M"><node name="A"/>
    <edge name="post" for="c in Colour" from="A" to="A" guard="{!link.full}" do="link.push(c);"/></machine>
    <property name="white" formula="AG {!link.contains(Red)}"/><compute name="soonest" min="{link.empty}" to="{link.full}"/></cxl>`;
  const { page, folder, field, press, see, run } = await studio(context, { "m.cxl": text });
  await page.getByRole("button", { name: "node A" }).waitFor();
  await press("Check", "tab");
  await press("Check");
  await see("is 2 steps");
  await press("This run breaks it in 1 step, whatever follows");
  await page.keyboard.press("End");
  await field("M").selectOption("post(c=White): go to A, link = [Red, White]");
  await press("Take this step");
  await see("Step 2 of 2");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Save trace")]);
  await download.saveAs(join(folder, "trace.json"));
  assert.match(run("replay", "m.cxl", "trace.json").stdout, /follows all 2 steps[^]*\[Red, White\]/);
});

test("a run by hand sets typed inputs and takes a rendezvous, and its saved trace replays", async (context) => {
  const text = `<cxl schedule="interleaved"><input name="level" type="0..4095"/><chan name="c" type="0..4095"/>
    <machine name="S"><node name="A"/><edge from="A" to="A" guard="{level > 9}" send="c(level)"/></machine>
    <machine name="R"><var name="x" type="0..4095"/><node name="Idle"/><node name="Got"/><edge from="Idle" to="Got" receive="c(x)"/></machine></cxl>`;
  const { page, folder, field, press, see, lit, run } = await studio(context, { "m.cxl": text });
  await page.getByRole("button", { name: "node A" }).waitFor();
  await press("Step", "tab");
  await press("New run");
  await field("level").fill("17");
  await field("level").blur();
  await page.locator('[aria-busy="false"] option', { hasText: "send c(level), R goes to Got" }).waitFor({ state: "attached" });
  await press("Take this step");
  await see("Step 1 of 1");
  await see("c(17)");
  assert.deepEqual(await lit(), ["A", "Got"]);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Save trace")]);
  await download.saveAs(join(folder, "trace.json"));
  assert.match(run("replay", "m.cxl", "trace.json").stdout, /follows all 1 step[^]*level=17 .*c\(17\) to R/);
});
