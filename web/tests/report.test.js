import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { LAMP, csmv, example, newPage, root, scratch, server } from "./support.js";

function model(text) {
  const path = join(scratch, "model.cxl");
  writeFileSync(path, text);
  return path;
}

async function open(context, ...words) {
  const path = join(scratch, "report.html");
  const run = spawnSync(csmv, [...words, "--report", path], { cwd: root, encoding: "utf8" });
  assert.ok(run.status === 0 || run.status === 1, run.error ?? run.stderr);
  const { page, problems } = await newPage(context);
  page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
  await page.goto(pathToFileURL(path).href);
  const player = page.locator(".player").first();
  const press = async (key) => player.getByLabel("Step", { exact: true }).press(key);
  const all = (selector, name) => player.locator(selector).evaluateAll((parts, key) => parts.map((part) => part.getAttribute(key)), name);
  return { page, player, press, all, status: () => player.locator("output").textContent() };
}

test("the keyboard steps through a deadlock, lighting nodes and edges", async (context) => {
  const { player, press, all, status } = await open(context, "check", "examples/sender-receiver.cxl");
  await press("ArrowRight");
  assert.equal(await status(), "Step 1 of 9");
  assert.deepEqual(await all(".node.lit", "data-node"), ["Write", "Dorm", "Holds[0]"]);
  assert.equal((await all(".edge.lit", "d")).length, 2);
  assert.ok((await player.locator(".sequence .guard").allTextContents()).includes("put"));
  await press("End");
  assert.deepEqual(await all(".node.lit", "data-node"), ["Wait", "Dorm", "Holds[0]"]);
  assert.deepEqual(await all(".edge.lit", "d"), []);
});

test("hidden machines and signals go, and their steps fold", async (context) => {
  const { player, press, status } = await open(context, "check", "examples/sender-receiver.cxl");
  await player.getByText("Choose what to show").press("Enter");
  for (const name of ["Sender", "Buffer"]) await player.getByLabel(name, { exact: true }).press("Space");
  await player.getByRole("button", { name: "Hide all" }).last().press("Enter");
  await player.getByLabel("Fold steps").press("Space");
  assert.deepEqual(await player.locator("figcaption").allTextContents(), ["Receiver"]);
  assert.deepEqual(await player.locator(".timing .row").allTextContents(), ["Receiver"]);
  await press("ArrowRight");
  assert.equal(await status(), "Step 5 of 9");
});

test("the step after the last one of a lasso is the start of its loop", async (context) => {
  const ring = '<node name="A"/><node name="B"/><node name="C"/><edge from="A" to="B"/><edge from="B" to="C"/><edge from="C" to="B"/>';
  const { player, press, status } = await open(context, "check", model(`<cxl><machine name="M">${ring}</machine></cxl>`), "--formula", "G F M.A");
  await press("End");
  const [, target] = (await status()).match(/then back to (\d+)/);
  await player.getByRole("button", { name: "Next" }).click();
  assert.match(await status(), new RegExp(`^Step ${target} of`));
});

test("a critical tree opens branch by branch", async (context) => {
  const { page } = await open(context, "check", "examples/sender-receiver.cxl", "--formula", "AG EF put");
  const child = page.locator(".tree summary", { hasText: /^At step/ }).first();
  assert.equal(await child.isVisible(), false);
  await page.locator(".tree summary").first().press("Enter");
  assert.equal(await child.isVisible(), true);
});

test("names and descriptions stay text", async (context) => {
  const name = "&lt;/script>&lt;b id=&quot;x&quot;>";
  const nodes = `<node name="A"/><node name="'${name}'" out="'${name}'"/><edge from="A" to="'${name}'"/>`;
  const text = `<cxl><machine name="'M${name}'">${nodes}</machine><property formula="AG 1" description="${name}"/></cxl>`;
  const { page, press, all } = await open(context, "check", model(text));
  await press("End");
  assert.deepEqual(await all(".node.lit", "data-node"), ['</script><b id="x">']);
  assert.equal(await page.locator("b").count(), 0);
  assert.match(await page.locator(".card.good h3").textContent(), /<\/script><b id="x">/);
});

test("of 200 machines and 10,000 steps, only a part is drawn at a time", async (context) => {
  const idle = '<for var="i" from="1" to="199"><machine name="Idle[i]"><node name="A"/></machine></for>';
  const clock = '<machine name="Clock"><node name="A"/><edge from="A" to="A" do="n++"/></machine>';
  const text = `<cxl><var name="n" min="0" max="9999"/>${clock}${idle}</cxl>`;
  const { player, press, status } = await open(context, "check", model(text), "--property", "no-fault");
  await press("End");
  assert.equal(await status(), "Step 10000 of 10000");
  assert.ok((await player.locator("svg *").count()) < 1000);
});

test("the player passes over waits and rounds, and shows the true steps", async (context) => {
  const file = model(`<cxl><machine name="M"><var name="n" min="0" max="30"/><node name="A" delay="100"/><node name="B"/>
    <edge from="A" to="B"/><edge from="B" to="A" do="n = min(n + 1, 30)"/></machine>
    <property name="few" formula="AG {M.n &lt; 30}"/></cxl>`);
  const { player, press, status } = await open(context, "check", file);
  assert.equal(await status(), "Step 0 of 3030, then 99 equal steps, each with M(delay) -1");
  await press("ArrowRight");
  assert.equal(await status(), "Step 99 of 3030");
  await press("ArrowRight");
  assert.equal(await status(), "Step 100 of 3030, then 29 more rounds like steps 0 to 100, each with M.n +1");
  await press("ArrowRight");
  assert.equal(await status(), "Step 3030 of 3030");
  assert.deepEqual(await player.locator(".timing text.faint").allTextContents(), ["0", "99", "100", "3030"]);
  assert.equal(await player.locator(".timing .fold").count(), 2);
});

test("drawings show variables, are fitted to a narrow page, and zoom", async (context) => {
  const { page } = await open(context, "check", "examples/boiler.csm");
  await page.setViewportSize({ width: 800, height: 800 });
  const [drawings, last] = [page.locator(".viewport:has(.model)"), page.locator(".model figure").last()];
  await page.getByText("Statistics").scrollIntoViewIfNeeded();
  await drawings.getByText("starts: 0..60000").waitFor();
  await drawings.getByRole("button", { name: "Fit" }).click();
  const fitted = await last.boundingBox();
  assert.ok(fitted.x + fitted.width <= 800);
  await drawings.getByRole("button", { name: "Zoom in" }).click();
  assert.equal(Math.round(((await last.boundingBox()).width / fitted.width) * 100), 125);
});

test("the index has the findings of each file by severity, and the files that were skipped", async (context) => {
  const { folder } = await server(context, {
    "a.cxl": example("sender-receiver.cxl"),
    "b.csm": LAMP,
    "parts.csm": "template t() { machine M { node A } }",
    "slow.csm": LAMP,
    "csmv.toml": '[[model]]\npath = "slow.csm"\nskip = true',
  });
  const { page } = await open(context, "analyze", folder);
  const rows = await page.locator("nav tr").evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent.replace(/.*\//, ""))));
  assert.deepEqual(rows.map((cells) => cells.slice(1, 4).map((cell) => cell.replace(/^[1-9]\d*$/, "some"))), [
    ["file", "errors", "warnings"], ["a.cxl", "some", "some"], ["b.csm", "0", "some"], ["parts.csm", "", ""], ["slow.csm", "", ""],
  ]);
  assert.deepEqual(rows.slice(3).map((cells) => cells[4]), ["it holds only templates", "csmv.toml says `skip = true`"]);
});

test("a queue has a lifeline, and its contents are one value", async (context) => {
  const text = `<cxl schedule="interleaved"><enum name="Colour" values="White, Red"/><var name="link" type="queue[2] of Colour"/>
    <machine name="Sender"><node name="Run"/><edge from="Run" to="Run" guard="{link.empty}" do="link.push(Red);"/></machine>
    <machine name="Receiver"><node name="Run"/><node name="Done"/><edge from="Run" to="Done" guard="{!link.empty}" do="link.pop();"/></machine></cxl>`;
  const { player } = await open(context, "check", model(text), "--formula", "AG !Receiver.Done");
  await player.locator(".sequence .name").first().waitFor({ state: "attached" });
  assert.deepEqual(await player.locator(".sequence .name").allTextContents(), ["Sender", "link", "Receiver"]);
  assert.deepEqual(await player.locator(".sequence .guard").allTextContents(), ["Red", "Red"]);
  assert.ok((await player.locator(".timing .value").allTextContents()).includes("[Red]"));
});

test("a few machines stand side by side in the player", async (context) => {
  const { page, player } = await open(context, "check", "examples/sender-receiver.cxl");
  await page.setViewportSize({ width: 1280, height: 920 });
  await player.getByRole("button", { name: "Fit" }).click();
  const tops = await player.locator(".frame > * > *").evaluateAll((figures) => figures.map((figure) => figure.offsetTop));
  assert.deepEqual(tops, [tops[0], tops[0], tops[0]]);
});
