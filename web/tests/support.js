// Headless Chromium and the binary. `cargo build` must have run, or CSMV must name the binary.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const csmv = process.env.CSMV ?? resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/csmv");
export const scratch = mkdtempSync(join(tmpdir(), "csmv-"));
const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
export const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

export const example = (name) => readFileSync(join(root, "examples", name), "utf8");

/** A studio on a new folder with these files, and a page that shows it. */
export async function studio(context, files = {}) {
  const folder = join(mkdtempSync(join(scratch, "around-")), "workspace");
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const server = spawn(csmv, ["studio", folder]);
  const address = /http\S+/.exec(await once(server.stdout, "data"))[0];
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(address) || problems.push(request.url()));
  context.after(async () => {
    await page.close();
    server.kill();
    assert.deepEqual(problems, []);
  });
  await page.goto(address);
  return {
    page,
    folder,
    address,
    run: (...words) => spawnSync(csmv, words, { cwd: folder, encoding: "utf8" }),
    read: (name) => readFileSync(join(folder, name), "utf8"),
    field: (name) => page.getByLabel(name, { exact: true }).and(page.locator("input, select, textarea")).locator("visible=true"),
    press: (name, role = "button") => page.getByRole(role, { name, exact: true }).first().press("Enter"),
    see: (text) => page.getByText(text).locator("visible=true").first().waitFor(),
    written: (text) => page.waitForFunction((wanted) => globalThis.document.querySelector("textarea").value.includes(wanted), text),
    lit: () => page.locator(".node.lit").evaluateAll((nodes) => nodes.map((node) => node.dataset.node)),
  };
}
