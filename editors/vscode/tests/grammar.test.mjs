// Runs the grammar in the tokenizer of VS Code.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

/** @param {string} path */
const read = (path) => readFileSync(new URL(path, import.meta.url));

await oniguruma.loadWASM(read("../node_modules/vscode-oniguruma/release/onig.wasm"));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(read("../syntaxes/csm.tmLanguage.json").toString()),
});
const grammar = await registry.loadGrammar("source.csm");

/**
 * The parts of a line whose scope starts with `scope`.
 * @param {string} line
 * @param {string} scope
 */
function marked(line, scope) {
  const tokens = grammar?.tokenizeLine(line, null).tokens ?? [];
  const matching = tokens.filter((token) => token.scopes.some((name) => name.startsWith(scope)));
  return matching.map((token) => line.slice(token.startIndex, token.endIndex)).join(" ");
}

test("each part of a line gets its scope", () => {
  for (const [line, scope, expected] of [
    ["machine Sender { node Run }", "storage.type", "machine node"],
    ["machine Sender { node Run }", "entity.name.type", "Sender Run"],
    ["  node Wait emits send, count delay 1..K final", "keyword.other", "emits delay final"],
    ["  input -> node when count < 3 do { count++; }", "storage.type", ""],
    ["  input -> node when count < 3 do { count++; }", "keyword.other", ""],
    ["  'lose // it': Up -> Up fair none // why", "comment", "// why"],
    ["/// Two are red.", "comment.line.documentation", "/// Two are red."],
    ["var data: queue[C] of 0..1 = 0x1F + 2.5e3", "constant.numeric", "0 1 0x1F 2.5e3"],
    ["var data: queue[C] of set of bool", "support.type", "queue of set of bool"],
    ["property p: AG (W > 1 -> A[a U M.F] && F[0..3] b)", "keyword.operator.word", "AG A U F"],
  ]) {
    assert.equal(marked(line, scope), expected, line);
  }
});

test("every keyword of the language is coloured", () => {
  const vocabulary = read("../../../src/lang/csm/vocabulary.rs").toString();
  const clauses = [...vocabulary.matchAll(/\b(?:clause|flag|condition|number)\("([a-z-]+)"/g)];
  const declarations = [...vocabulary.matchAll(/\bform\(\s*"([a-z]+)"/g)];
  assert.ok(clauses.length > 40 && declarations.length > 20);
  for (const [, word] of clauses) {
    assert.equal(marked(`x ${word} y`, "keyword"), word);
  }
  for (const [, word] of declarations.filter(([, element]) => !["cxl", "edge", "function", "field"].includes(element))) {
    assert.equal(marked(`${word} x`, "storage") || marked(`${word} x`, "keyword"), word);
  }
});
