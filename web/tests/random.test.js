// Random edits that must keep a model's meaning, made through the page's own store. SEED picks others.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Store } from "../studio/store.js";
import { example, root, server } from "./support.js";

const EDITS = Number(process.env.EDITS ?? 10);
const FRESH_NAMES = ["zebra", "Żubr", "two words", "x_1", "node", "AG"];

/** Park and Miller's generator. */
function picker(seed) {
  return (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];
}

const elements = (outline, path = []) => outline.children.flatMap((child, at) => [{ ...child, path: [...path, at] }, ...elements(child, [...path, at])]);

function randomEdits(store, pick) {
  const { symbols, root: outline, figures } = store.view;
  const name = () => pick([`${pick(FRESH_NAMES)}${pick(["", 2, 3, 4])}`, `n${store.present.revision}`, pick(symbols).name]);
  const nodes = figures.flatMap((figure) => figure.nodes).filter((node) => node.origin.path);
  const machines = figures.filter((figure) => figure.origin.path);
  return [
    () => store.edit({ kind: "rename-at", position: pick(symbols).position, name: name() }),
    () => store.edit({ kind: "rename-at", position: pick(symbols).position, name: name() }),
    () => {
      const { path, values } = pick(elements(outline).filter((element) => element.values.name));
      return store.edit({ kind: "rename", path, name: values.name.replace(/^[^.[]*/, name()) });
    },
    () => nodes.length > 0 && store.edit({ kind: "set", path: pick(nodes).origin.path, values: [["x", `${pick([-40, 0, 300])}`], ["y", `${pick([7, 500])}`]] }),
    async () => {
      if (machines.length === 0) return;
      const [tag, values] = pick([["node", []], ["var", [["type", "0..1"]]]]);
      const path = await store.edit({ kind: "add", path: pick(machines).origin.path, tag, values: [["name", name()], ...values] });
      await store.edit({ kind: "remove", path });
    },
    () => store.undoOrRedo("undo"),
    () => store.undoOrRedo("undo").then(() => store.undoOrRedo("redo")),
  ];
}

test("random edits, renames and undos keep the meaning of the examples", async (context) => {
  const names = readdirSync(join(root, "examples")).filter((name) => /\.(csm|cxl)$/.test(name));
  const { address, run, read } = await server(context, Object.fromEntries(names.map((name) => [name, example(name)])));
  const { fetch } = globalThis;
  context.mock.method(globalThis, "fetch", (route, options) => fetch(address + route, options));
  const meaning = (file) => {
    const checked = JSON.parse(run("check", file, "--no-trace", "--count", "--format", "json").stdout).results[0];
    const verdicts = checked.properties?.map((property) => property.verdict);
    if (verdicts?.length > 0) return [checked.states, verdicts];
    return JSON.parse(run("simulate", file, "--runs", "2", "--until", "50", "--warmup", "0", "--seed", "1", "--format", "json").stdout).results[0].measures.length;
  };
  let [made, refused] = [0, 0];
  for (const [number, file] of names.entries()) {
    const [store, pick, before] = [new Store(), picker(Number(process.env.SEED ?? 1) * 1000 + number), meaning(file)];
    await store.open(file);
    for (let count = 0; count < EDITS; count++) {
      const text = store.text;
      try {
        await pick(randomEdits(store, pick))();
        made += Number(store.text !== text);
      } catch (error) {
        assert.doesNotMatch(error.message, /internal|malformed|undefined/);
        refused++;
      }
      assert.deepEqual(store.view.problems.filter((problem) => problem.isError), [], `${file}\n${store.text}`);
    }
    await store.save();
    assert.deepEqual(meaning(file), before, `${file}\n${store.text}`);
    while (store.history.done.length > 0) await store.undoOrRedo("undo");
    await store.save();
    assert.equal(read(file), example(file));
  }
  assert.ok(made > names.length * 3 && refused > 0, `${made} made, ${refused} refused`);
});
