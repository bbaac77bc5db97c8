// The attributes of the selected element, and forms that add to it.

import { button, html } from "../dom.js";
import { choice, completing, form, labelled, refill, textField } from "./forms.js";

/** @typedef {import("./store.js").Path} Path */
/** @typedef {import("./store.js").Outline} Outline */

/** @type {Record<string, string[]>} The attributes that get a field even when they are not set. */
const USUAL = {
  machine: ["name", "initial"],
  node: ["name", "out", "final", "delay", "invariant", "entry"],
  edge: ["from", "to", "guard", "do", "fair"],
  var: ["name", "type", "init", "min", "max"],
  property: ["name", "formula", "description"],
};
/** @type {Record<string, string[]>} */
const OPTIONS = { final: ["", "true"], fair: ["", "weak", "none"], type: ["int", "bool", "real"] };
const EXPRESSIONS = ["out", "guard", "do", "entry", "formula", "signals", "if", "first", "then"];
/** @type {Record<string, [string, string][]>} */
const DECLARATIONS = { input: [], var: [["type", "int"], ["min", "0"], ["max", "3"]], param: [["value", "1"]] };
const TYPING_MILLISECONDS = 120;

export class Inspector {
  /**
   * @param {HTMLElement} root @param {import("./store.js").Store} store
   * @param {(line: number) => void} goToText @param {() => void} goToDrawing
   */
  constructor(root, store, goToText, goToDrawing) {
    this.goToDrawing = goToDrawing;
    this.store = store;
    this.goToText = goToText;
    this.fields = html("div");
    this.errors = html("div", { class: "error", role: "status" });
    this.declarations = html("div");
    /** @type {(() => Promise<unknown>) | null} An edit that waits for a pause in the typing. */
    this.pending = null;
    const [kind, name] = [choice(Object.keys(DECLARATIONS)), textField("", { required: "" })];
    const declaring = form("Declare", [labelled("Kind", kind), labelled("Called", name)], async () => {
      await this.add([], kind.value, [["name", name.value.trim()], ...DECLARATIONS[kind.value]]);
      name.value = "";
    });
    const columns = [html("div", {}, [this.fields, this.errors]), html("div", { class: "narrow" }, [declaring, this.declarations])];
    root.append(html("div", { class: "columns" }, columns));
    this.fields.addEventListener("focusout", () => this.flush());
    this.fields.addEventListener("keydown", (event) => event.key === "Escape" && goToDrawing());
    store.on("selection", () => this.fill());
    store.on("view", () => this.update());
    this.fill();
  }

  focus() {
    const field = this.fields.querySelector("input[list]:is([aria-label=guard])") ?? this.fields.querySelector("input, button");
    if (field instanceof HTMLElement) field.focus();
    if (field instanceof HTMLInputElement) field.select();
  }

  flush() {
    const edit = this.pending;
    this.pending = null;
    void edit?.();
  }

  /** @param {Path} path @param {string} tag @param {[string, string][]} values */
  async add(path, tag, values) {
    this.store.selectPath(await this.store.edit({ kind: "add", path, tag, values }));
  }

  /** Leaves the fields alone, since the user may be typing in one. */
  update() {
    const { store } = this;
    const lines = store.element(store.selection?.path)?.lines ?? [0, 0];
    const problems = store.view.problems.filter(({ line }) => line !== null && lines[0] <= line && line <= lines[1]);
    this.errors.replaceChildren(...problems.map(({ message }) => html("p", {}, [message])));
    const link = (/** @type {Outline} */ { tag, values }, /** @type {number} */ at) =>
      tag === "machine" || !values.name ? [] : [button(`${tag} ${values.name}`, () => store.selectPath([at]), { class: "link" })];
    refill(this.declarations, store.view.root?.children.flatMap(link) ?? []);
  }

  /** @param {Path} path @returns {string[]} */
  nodesOf(path) {
    return this.store.view.figures?.find((figure) => `${figure.origin.path}` === `${path[0]}`)?.nodes.map((node) => node.name) ?? [];
  }

  /** @param {Path} path @param {Outline} element @param {string} key @returns {HTMLElement} */
  field(path, { tag, values }, key) {
    const [{ store }, value] = [this, values[key] ?? ""];
    const options = tag === "edge" && ["from", "to"].includes(key) ? this.nodesOf(path) : OPTIONS[key];
    const control = options ? choice([...new Set([...options, value])], value) : textField(value);
    let timer = 0;
    if (key === "name") {
      const restore = () => (control.value = store.element(path)?.values.name ?? "");
      control.addEventListener("change", () => store.edit({ kind: "rename", path, name: control.value.trim() }).finally(() => {
        restore();
        this.fields.querySelector(".row")?.replaceWith(this.additions([path[0]], control.value));
      }));
      control.addEventListener("keydown", (event) => event instanceof KeyboardEvent && event.key === "Escape" && restore());
    } else {
      control.addEventListener("input", () => {
        this.pending = () => store.edit({ kind: "set", path, values: [[key, control.value.trim()]] }, `${path} ${key}`);
        clearTimeout(timer);
        timer = setTimeout(() => this.flush(), TYPING_MILLISECONDS);
      });
    }
    return control instanceof HTMLInputElement && EXPRESSIONS.includes(key) ? completing(key, control, () => store.view.names) : labelled(key, control);
  }

  /** @param {Path} path @param {Outline} element @returns {HTMLElement} */
  attributes(path, element) {
    const keys = new Set([...(USUAL[element.tag] ?? []), ...Object.keys(element.values)]);
    const isInTheBody = (/** @type {string} */ key) => element.hasBody && ["formula", "do", "entry"].includes(key) && !(key in element.values);
    const fields = [...keys].filter((key) => !isInTheBody(key)).map((key) => this.field(path, element, key));
    const remove = async () => {
      this.store.selectPath(await this.store.edit({ kind: "remove", path }));
      this.goToDrawing();
    };
    const editor = html("form", { "aria-label": element.tag }, [html("strong", {}, [element.tag]), ...fields, button("Delete", remove)]);
    editor.addEventListener("submit", (event) => event.preventDefault());
    return editor;
  }

  /** @param {Path} machine @param {string | undefined} selected @returns {HTMLElement} */
  additions(machine, selected) {
    const [name, nodes] = [textField("", { required: "" }), this.nodesOf(machine)];
    const [from, to] = [choice(nodes, nodes.find((node) => node === selected)), choice(nodes)];
    const addEdge = () => this.add(machine, "edge", [["from", from.value], ["to", to.value]]).then(() => this.focus());
    return html("div", { class: "row" }, [
      form("Add node", [labelled("New node", name)], () => this.add(machine, "node", [["name", name.value.trim()]])),
      form("Add edge", [labelled("New edge from", from), labelled("leading to", to)], addEdge),
    ]);
  }

  /** @returns {(Node | string)[]} */
  contents() {
    const { store } = this;
    const [selection, path, element] = [store.selection, store.selection?.path, store.element(store.selection?.path)];
    if (selection && !path) {
      const where = `It comes from a loop, a template or an include, in line ${selection.line} of ${selection.file ?? "the text"}. `;
      return [html("p", {}, [where, selection.file ? "" : button("Edit it in the text", () => this.goToText(selection.line))])];
    }
    if (!path?.length || !element) {
      return [html("p", { class: "faint" }, ["Select a machine by its name, a node or an edge. Drag a node to move it, or with Shift to draw an edge."])];
    }
    const machine = store.element([path[0]]);
    if (machine?.tag !== "machine") return [this.attributes(path, element)];
    // Edges with the same ends may be drawn as one.
    const isTwin = (/** @type {Outline} */ sibling) => sibling.tag === "edge" && ["from", "to"].every((end) => sibling.values[end] === element.values[end]);
    const twins = machine.children.flatMap((sibling, at) => (sibling !== element && isTwin(sibling) ? [this.attributes([path[0], at], sibling)] : []));
    return [this.attributes(path, element), ...twins, this.additions([path[0]], element.tag === "node" ? element.values.name : undefined)];
  }

  fill() {
    refill(this.fields, this.contents());
    this.update();
  }
}
