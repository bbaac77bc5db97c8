// Headless Chromium and the binary. `cargo build` must have run, or CSMV must name the binary.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const csmv = process.env.CSMV ?? resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/csmv");
export const scratch = mkdtempSync(join(tmpdir(), "csmv-"));
export const installed = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)).find(existsSync);
let browser;

after(async () => {
  await browser?.close();
  rmSync(scratch, { recursive: true });
});

export async function newPage(context) {
  browser ??= await chromium.launch({ executablePath: installed("chromium"), args: ["--disable-quic"] });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => dialog.accept());
  page.setDefaultTimeout(Number(process.env.PATIENCE ?? 60_000));
  context.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  return { page, problems };
}

export const example = (name) => readFileSync(join(root, "examples", name), "utf8");

/** A studio on a new folder with these files. */
export async function server(context, files) {
  const folder = join(mkdtempSync(join(scratch, "around-")), "workspace");
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const serving = spawn(csmv, ["studio", folder]);
  context.after(() => serving.kill());
  return {
    folder,
    address: /http\S+/.exec(await once(serving.stdout, "data"))[0],
    run: (...words) => spawnSync(csmv, words, { cwd: folder, encoding: "utf8" }),
    read: (name) => readFileSync(join(folder, name), "utf8"),
  };
}

export async function centre(locator) {
  const { x, y, width, height } = await locator.evaluate((element) => element.getBoundingClientRect().toJSON());
  return { x: x + width / 2, y: y + height / 2 };
}

/** A studio, and a page that shows its first file. */
export async function studio(context, files = {}) {
  const [served, { page, problems }] = await Promise.all([server(context, files), newPage(context)]);
  page.on("request", (request) => request.url().startsWith(served.address) || request.url().startsWith("data:") || problems.push(request.url()));
  await page.goto(served.address);
  if (Object.keys(files).length > 0) await page.locator("#drawing figure").first().waitFor();
  const field = (name) => page.getByLabel(name, { exact: true }).and(page.locator("input, select, textarea")).locator("visible=true");
  const part = (name) => page.getByRole("button", { name, exact: true }).first();
  const press = (name, role = "button") => page.getByRole(role, { name, exact: true }).first().press("Enter");
  const until = (test, argument) => page.waitForFunction(test, argument);
  return {
    ...served,
    page,
    field,
    part,
    press,
    see: (text) => page.getByText(text).locator("visible=true").first().waitFor(),
    told: (text) => page.getByRole("alert").filter({ hasText: text }).waitFor(),
    text: () => page.locator("textarea").inputValue(),
    written: (text) => until((wanted) => globalThis.document.querySelector("textarea").value.includes(wanted), text),
    becomes: (text) => until((wanted) => globalThis.document.querySelector("textarea").value === wanted, text),
    saved: () => page.getByText("saved", { exact: true }).waitFor(),
    lit: () => page.locator(".node.lit").evaluateAll((nodes) => nodes.map((node) => node.dataset.node)),
    litEdges: () => page.locator("#drawing g:has(.edge.lit)").evaluateAll((groups) => groups.map((group) => group.ariaLabel)),
    offered: () => page.locator('[aria-busy="false"] > form').waitFor(),
    async enter(name, text) {
      await field(name).fill(text);
      await field(name).press("Enter");
    },
    async tab(name, verb) {
      await press(name, "tab");
      if (verb) await press(verb);
    },
    async drag(from, to) {
      await page.mouse.move(from.x, from.y);
      await page.mouse.down();
      await page.mouse.move(to.x, to.y, { steps: 3 });
      await page.mouse.up();
    },
    /** Puts the cursor into the last place where `word` is written. */
    async pointAt(word) {
      await field("CXL").evaluate((area, wanted) => {
        area.focus();
        area.selectionStart = area.selectionEnd = area.value.lastIndexOf(wanted) + 1;
      }, word);
    },
  };
}

export const LAMP = `input press

machine Lamp {
  node Off
  node On emits light
  node Dim emits light

  Off -> On when press
  On -> Dim when press
  On -> Off when press
  Dim -> Off
}

property dark: AG !Lamp.Dim
`;
