import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { studio } from "./support.js";

const MODEL = '<cxl><machine name="M"><node name="A"/></machine></cxl>';

async function post(address, body, headers = {}) {
  const [response] = await once(request(address, { method: "POST", headers }).end(JSON.stringify(body)), "response");
  return { status: response.statusCode, text: (await response.toArray()).join("") };
}

test("a request needs the token, this host and this origin", async (context) => {
  const [{ address }, other] = [await studio(context), await studio(context)];
  const { hostname, port, origin, pathname } = new URL(address);
  assert.equal(hostname, "127.0.0.1");
  assert.notEqual(pathname, new URL(other.address).pathname);
  assert.equal((await post(`${address}files`, {}, { origin })).status, 200);
  const attempts = [
    [`${origin}/files`, {}],
    [`${origin}${new URL(other.address).pathname}files`, {}],
    [`${origin}${pathname.slice(0, 9)}/files`, {}],
    [`${address}files`, { host: `studio.example:${port}` }],
    [`${address}files`, { origin: new URL(other.address).origin }],
    [`${address}files`, { origin: "null" }],
  ];
  for (const [where, headers] of attempts) assert.equal((await post(where, {}, headers)).status, 403, JSON.stringify([where, headers]));
});

test("nothing outside the workspace is read or written", async (context) => {
  const { address, folder, read } = await studio(context, { "m.cxl": MODEL, "notes.txt": "secret" });
  const outside = join(folder, "../secret.cxl");
  writeFileSync(outside, "<secret/>");
  const links = { "link.cxl": outside, up: "..", "dangling.cxl": "../new.cxl", "notes.cxl": "notes.txt" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  const beyond = ["../secret.cxl", outside, "link.cxl", "up/secret.cxl", "up/new.cxl", "dangling.cxl", "none/../../new.cxl"];
  for (const file of [...beyond, "notes.txt", "notes.cxl"]) {
    for (const question of ["open", "save"]) {
      assert.equal((await post(address + question, { file, text: "", version: null })).status, 422, `${question} ${file}`);
    }
  }
  for (const href of beyond) {
    const { text } = await post(`${address}view`, { file: "m.cxl", text: `<cxl><include href="${href}"/></cxl>` });
    assert.deepEqual(JSON.parse(text).problems.map((problem) => problem.message), ["this file is outside the workspace"], href);
  }
  assert.match((await post(`${address}view`, { file: "new.cxl", text: '<cxl><include href="m.cxl"/></cxl>' })).text, /"machines":1/);
  assert.deepEqual(JSON.parse((await post(`${address}files`, {})).text).files, ["m.cxl"]);
  assert.deepEqual([read("../secret.cxl"), read("notes.txt"), existsSync(join(folder, "../new.cxl"))], ["<secret/>", "secret", false]);
});

test("a file that changed on disk is replaced only when the user says so, and then in one go", async (context) => {
  const { page, folder, field, press, see, written, read } = await studio(context, { "m.cxl": MODEL });
  await written("machine");
  await field("CXL").fill(`${MODEL}<!-- mine -->`);
  writeFileSync(join(folder, "m.cxl"), `${MODEL}<!-- theirs -->`);
  const before = statSync(join(folder, "m.cxl")).ino;
  await press("Save");
  await see("has changed on disk");
  assert.match(read("m.cxl"), /theirs/);
  await press("Overwrite it");
  await page.getByText("saved", { exact: true }).waitFor();
  assert.match(read("m.cxl"), /mine/);
  assert.notEqual(statSync(join(folder, "m.cxl")).ino, before);
  assert.deepEqual(readdirSync(folder), ["m.cxl"]);
  await field("New project").fill("m");
  await press("Create");
  await see("There is already a m.cxl");
  assert.match(read("m.cxl"), /mine/);
});

test("names and descriptions stay text", async (context) => {
  const name = "&lt;b id=&quot;x&quot;>&amp;lt;";
  const text = `<cxl><input name="${name}i"/><machine name="${name}"><node name="${name}"/><node name="B"/><edge from="${name}" to="B" guard="'${name}i'"/></machine>
    <property name="${name}" description="${name}" formula="AG '${name}'.B"/></cxl>`;
  const { page, press, see } = await studio(context, { "m.cxl": text });
  await press('node <b id="x">&lt;');
  await press("Check", "tab");
  await press("Check");
  await press("Deadlock 1 of 1, after 1 step");
  await see("Take this step");
  await press("Product", "tab");
  await press("Draw");
  await see("2 of 2 states");
  assert.equal(await page.locator("b, #x").count(), 0);
});
