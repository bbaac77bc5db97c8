// The attributes of the selected element, and forms that add to the machine around it.

import { button, html } from "../dom.js";
import { Fields } from "./fields.js";
import { choice, completing, form, labelled, offer, refill, textField } from "./forms.js";

/** @typedef {import("./store.js").Path} Path */
/** @typedef {import("./store.js").Outline} Outline */

/** @type {Record<string, string[]>} The attributes that get a field even when they are not set. */
const USUAL = {
  machine: ["name", "initial"],
  node: ["name", "out", "delay", "final", "safe", "invariant", "entry"],
  edge: ["from", "to", "name", "guard", "do", "send", "receive", "priority", "weight", "interrupt", "fair"],
  var: ["name", "type", "init"],
  input: ["name", "type"],
  property: ["name", "formula", "description"],
};
/** @type {Record<string, string[]>} */
const OPTIONS = { final: ["", "true"], safe: ["", "true"], interrupt: ["", "true"], fair: ["", "strong", "weak", "none"] };
const EXPRESSIONS = ["out", "guard", "do", "entry", "invariant", "formula", "signals", "if", "first", "then"];
const MAY_LACK_A_NAME = ["edge", "property", "require", "exclusive", "compute"];

export class Inspector {
  /**
   * @param {import("./store.js").Store} store
   * @param {(origin: import("./store.js").Origin) => unknown} goToText @param {() => void} goToDrawing
   */
  constructor(store, goToText, goToDrawing) {
    this.store = store;
    this.goToText = goToText;
    this.goToDrawing = goToDrawing;
    this.attributes = html("div");
    this.problems = html("div", { class: "error", role: "status" });
    this.refusal = html("p", { class: "error" });
    this.fields = new Fields((why) => (this.refusal.textContent = why && `Not applied: ${why}`));
    /** What the fields were made for. */
    this.shown = "";
    this.ends = [choice([]), choice([])];
    this.additions = this.additionForms();
    this.element = html("div", {}, [this.attributes, this.refusal, this.problems, this.additions]);
    this.attributes.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      this.fields.revert();
      goToDrawing();
    });
    for (const change of /** @type {const} */ (["selection", "view", "file"])) store.on(change, () => this.update());
    this.update();
  }

  focus() {
    const field = this.attributes.querySelector("input[aria-label=guard]") ?? this.attributes.querySelector("input, button");
    if (field instanceof HTMLElement) field.focus();
    if (field instanceof HTMLInputElement) field.select();
  }

  /** @returns {Path | undefined} That of the selected machine, or of the one around the selection. */
  machine() {
    const path = this.store.selection?.path ?? [];
    return path.map((_, depth) => path.slice(0, depth + 1)).find((start) => this.store.element(start)?.tag === "machine");
  }

  /** @returns {import("./store.js").Figure[]} The drawings that are made from the selected machine. */
  figures() {
    const machine = `${this.machine()}`;
    return this.store.view.figures?.filter((figure) => `${figure.origin.path}` === machine) ?? [];
  }

  /** @returns {string[]} */
  nodes() {
    return this.figures()[0]?.nodes.map((node) => node.name) ?? [];
  }

  /** @returns {HTMLElement} */
  additionForms() {
    const { store, ends: [from, to] } = this;
    const add = async (/** @type {string} */ tag, /** @type {Record<string, {value: string}>} */ controls) => {
      const path = this.machine();
      await this.fields.settle();
      store.selectPath(await store.edit({ kind: "add", path, tag, values: Object.entries(controls).map(([key, { value }]) => [key, value.trim()]) }));
      if (controls.name) controls.name.value = "";
    };
    const [node, variable, type] = [textField("", { required: "" }), textField("", { required: "" }), textField("0..3", { required: "" })];
    return html("div", { class: "row" }, [
      form("Add node", [labelled("New node", node)], () => add("node", { name: node })),
      form("Add edge", [labelled("New edge from", from), labelled("leading to", to)], () => add("edge", { from, to }).then(() => this.focus())),
      form("Add variable", [labelled("New variable", variable), labelled("of type", type)], () => add("var", { name: variable, type })),
    ]);
  }

  /** @param {Path} path @param {Outline} element @param {string} key @returns {HTMLElement} */
  field(path, { tag, values }, key) {
    const { store } = this;
    const { structure } = store.viewed;
    const stored = () => store.element(path)?.values[key] ?? "";
    const isEnd = tag === "edge" && ["from", "to"].includes(key);
    const options = isEnd ? this.nodes() : OPTIONS[key];
    const control = options ? choice([...new Set([...options, values[key] ?? ""])]) : textField();
    /** @type {import("./fields.js").Binding["edit"]} */
    const edit = (value) => {
      const isRename = key === "name" && stored() !== "" && (value !== "" || !MAY_LACK_A_NAME.includes(tag));
      return isRename ? { kind: "rename", path, name: value } : { kind: "set", path, values: [[key, value]] };
    };
    const isLive = key !== "name" && !options;
    const into = isLive ? `${structure} ${path} ${key}` : "";
    this.fields.bind(control, { stored, isLive, edit, apply: (made) => store.edit(made, { structure, into }) });
    return control instanceof HTMLInputElement && EXPRESSIONS.includes(key) ? completing(key, control, () => store.view.names) : labelled(key, control);
  }

  /** @param {Path} path @param {Outline} element @returns {HTMLElement} */
  attributeForm(path, element) {
    const { store } = this;
    const { structure } = store.viewed;
    const keys = new Set([...(USUAL[element.tag] ?? []), ...Object.keys(element.values)]);
    const isInTheBody = (/** @type {string} */ key) => element.hasBody && ["formula", "do", "entry"].includes(key) && !(key in element.values);
    // A field has one line, and would drop the line ends of a longer value.
    const isLong = (/** @type {string} */ key) => isInTheBody(key) || element.values[key]?.includes("\n");
    const control = (/** @type {string} */ key) =>
      isLong(key) ? button(`Edit ${key} in the text`, () => this.goToText({ path, line: store.element(path)?.lines[0] ?? 1, file: null })) : this.field(path, element, key);
    const remove = async () => {
      store.selectPath(await store.edit({ kind: "remove", path }, { structure }));
      this.goToDrawing();
    };
    const controls = [...keys].filter((key) => !["x", "y"].includes(key)).map(control);
    const editor = html("form", { "aria-label": element.tag }, [html("strong", {}, [element.tag]), ...controls, button("Delete", remove)]);
    editor.addEventListener("submit", (event) => event.preventDefault());
    return editor;
  }

  /** @returns {(Node | string)[]} */
  contents() {
    const { store } = this;
    const [selection, path, element] = [store.selection, store.selection?.path, store.element(store.selection?.path)];
    if (selection && !path) {
      const where = `It comes from ${selection.file ? "an include" : "a loop"}, in line ${selection.line} of ${selection.file ?? "the text"}. `;
      return [html("p", {}, [where, selection.file?.startsWith("std:") ? "" : button("Edit it in the text", () => this.goToText(selection))])];
    }
    if (!path?.length || !element) {
      const hint = "Select a machine by its name, a node or an edge. Double-click a drawing to add a node. Drag a node to move it, or with Shift to draw an edge.";
      return [html("p", { class: "faint" }, [hint])];
    }
    // Edges with the same ends may be drawn as one.
    const [parent, copies] = [path.slice(0, -1), this.figures().length];
    const isTwin = (/** @type {Outline} */ sibling) => sibling.tag === "edge" && ["from", "to"].every((end) => sibling.values[end] === element.values[end]);
    const twins = store.element(parent)?.children.flatMap((sibling, at) => (sibling !== element && isTwin(sibling) ? [{ sibling, at }] : [])) ?? [];
    return [
      this.attributeForm(path, element),
      ...twins.map(({ sibling, at }) => this.attributeForm([...parent, at], sibling)),
      copies > 1 ? html("p", { class: "faint" }, [`${copies} machines are made from this text, and an edit changes all of them.`]) : "",
    ];
  }

  /** The fields are made anew only for another element, since the user may be typing in one. */
  update() {
    const { selection, view, viewed, file } = this.store;
    const [element, nodes] = [this.store.element(selection?.path), this.nodes()];
    const shown = JSON.stringify([file, viewed.structure, selection?.path ?? selection, element?.tag === "edge" && nodes]);
    for (const end of this.ends) offer(end, nodes);
    if (shown !== this.shown) {
      this.fields.release();
      [this.shown, this.refusal.textContent] = [shown, ""];
      refill(this.attributes, this.contents());
      if (element?.tag === "node" && nodes.includes(element.values.name)) this.ends[0].value = element.values.name;
    }
    this.fields.follow();
    this.additions.hidden = !this.machine();
    const [first, last] = element?.lines ?? [0, 0];
    const problems = view.problems.filter(({ line }) => line !== null && first <= line && line <= last);
    this.problems.replaceChildren(...problems.map(({ message }) => html("p", {}, [message])));
  }
}
