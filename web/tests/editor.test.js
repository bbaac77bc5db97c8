import assert from "node:assert/strict";
import { test } from "node:test";
import { LAMP, example, studio } from "./support.js";

test("both spellings have line numbers, colours and mistakes in place", async (context) => {
  const xml = '<cxl>\n<!-- żółw 🐢 -->\n<input name="press"/><machine name="Lamp">\n<node name="Off"/>\n<edge from="Off" to="Off" guard="press"/></machine></cxl>';
  for (const [file, text, line] of [["m.csm", `// żółw 🐢\n${LAMP}`, "9"], ["m.cxl", xml, "5"]]) {
    const { page, field } = await studio(context, { [file]: text });
    const coloured = (style) => page.locator(`.backdrop .${style}`).allTextContents();
    assert.ok((await coloured("keyword")).includes("machine"));
    assert.deepEqual([(await coloured("type"))[0], (await coloured("state"))[0], (await coloured("signal"))[0]], ["Lamp", "Off", "press"]);
    assert.match((await coloured("comment"))[0], /🐢/);
    await field("CXL").fill(text.replace(/(when |guard=")press/, "$1prss"));
    await page.locator(".gutter .mistake").waitFor();
    assert.deepEqual([await coloured("mistake"), (await page.locator(".gutter .mistake").textContent()).trim()], [["prss"], line]);
  }
});

test("only the lines in view are drawn, and they keep their numbers", async (context) => {
  const { page, field } = await studio(context, { "m.csm": `${"// a line\n".repeat(5000)}${example("fan.csm")}` });
  await field("CXL").evaluate((area) => (area.scrollTop = 5000 * 17));
  await page.locator(".gutter .line:first-child", { hasText: "5001" }).waitFor();
  assert.match(await page.locator(".backdrop .line").first().textContent(), /^\/\/ The controller of a cooling fan/);
  assert.ok((await page.locator(".backdrop .line").count()) < 60);
});

test("a name is completed, followed into an include, and renamed from there", async (context) => {
  const { page, written, enter, pointAt, press, saved, read } = await studio(context, { "a.csm": 'include "b.csm"\n', "b.csm": LAMP });
  await pointAt("\n");
  await page.keyboard.type("property more: EF Lamp.");
  await page.getByRole("listbox").getByRole("option", { name: "Dim" }).waitFor();
  await page.keyboard.type("D");
  await page.keyboard.press("Tab");
  await written("EF Lamp.Dim");
  await page.keyboard.press("F12");
  await written("machine Lamp");
  await page.waitForFunction((offset) => globalThis.document.activeElement.selectionStart === offset, LAMP.indexOf("Dim"));
  await page.keyboard.press("F2");
  await enter("New name", "Low");
  await written("node Low");
  await press("Save");
  await saved();
  assert.deepEqual([read("a.csm"), read("b.csm")], ['include "b.csm"\nproperty more: EF Lamp.Low', LAMP.replaceAll("Dim", "Low")]);
});
