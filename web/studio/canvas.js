// The machines as drawings, with the selection and the lit state.

import { html, light } from "../dom.js";
import { Viewport } from "../viewport.js";
import { figureElement, partsOf, variableList } from "./figures.js";
import { form, labelled, textField } from "./forms.js";

/** @typedef {import("./store.js").Origin} Origin */

export class Canvas {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store @param {() => void} onAdded */
  constructor(root, store, onAdded) {
    this.root = root;
    this.store = store;
    /** @type {{drawn: string, element: HTMLElement}[]} By machine. */
    this.figures = [];
    /** @type {Map<Element, import("./store.js").Part>} */
    this.parts = new Map();
    /** @type {string[]} */
    this.lit = [];
    this.list = html("div", { class: "figures" });
    this.viewport = new Viewport(this.list, null);
    /** What the note says unless a search has failed. */
    this.remark = "";
    this.note = html("p", { class: "faint" });
    this.filter = textField("", { placeholder: "Find", "aria-label": "Find" });
    this.filter.addEventListener("input", () => {
      this.applyFilter();
      this.viewport.fit();
    });
    const name = textField("", { required: "" });
    const adding = form("Add machine", [labelled("Machine", name)], async () => {
      store.selectPath(await store.edit({ kind: "add", path: [], tag: "machine", values: [["name", name.value.trim()]] }));
      name.value = "";
      this.viewport.fit();
      onAdded();
    });
    this.viewport.tools.append(this.filter, adding);
    this.viewport.tools.classList.remove("repeats");
    for (const control of this.viewport.tools.querySelectorAll(":scope > button")) control.classList.add("repeats");
    root.append(this.viewport.element, this.note);
    store.on("view", () => this.draw());
    store.on("selection", () => this.markSelection());
    store.on("file", () => {
      [this.figures, this.filter.value, this.note.textContent] = [[], "", ""];
      this.list.replaceChildren();
      this.viewport.fit();
    });
  }

  draw() {
    const { figures, machines = 0, shared = [] } = this.store.view;
    this.root.classList.toggle("stale", !figures);
    this.list.inert = !figures;
    if (!figures) return void (this.note.textContent = "The drawing waits until the text is repaired.");
    const tooMany = machines > figures.length ? `The first ${figures.length} of ${machines} machines are drawn.` : "";
    this.remark = figures.length === 0 ? "There is no machine yet." : tooMany;
    const focused = document.activeElement ?? this.root;
    const [path, machine] = [this.parts.get(focused)?.origin.path, this.machineOf(focused)];
    this.figures = figures.map((figure, at) => {
      const drawn = JSON.stringify([figure.name, figure.svg ?? figure.excuse, figure.variables.map(({ name }) => name)]);
      return this.figures[at]?.drawn === drawn ? this.figures[at] : { drawn, element: figureElement(figure) };
    });
    const aside = html("aside", shared.length > 0 ? {} : { hidden: "" }, [html("strong", {}, ["Shared"]), variableList(shared)]);
    this.parts = new Map(this.figures.flatMap(({ element }, at) => partsOf(element, figures[at])));
    aside.querySelectorAll("button").forEach((control, at) => this.parts.set(control, shared[at]));
    this.list.replaceChildren(...this.figures.map(({ element }) => element), aside);
    this.applyFilter();
    this.markSelection();
    this.viewport.refit();
    const same = path && this.partAt(machine, path);
    if (same instanceof SVGElement || same instanceof HTMLElement) same.focus();
  }

  /** @param {Element | null} element @returns {number} -1 if it is in no drawing. */
  machineOf(element) {
    return this.figures.findIndex((figure) => figure.element.contains(element));
  }

  /** @param {number} machine @param {import("./store.js").Path} path @returns {Element | undefined} */
  partAt(machine, path) {
    return [...this.parts].find(([element, { origin }]) => `${origin.path}` === `${path}` && this.machineOf(element) === machine)?.[0];
  }

  focus() {
    const target = this.list.querySelector("g.selected, button.selected") ?? this.viewport.frame;
    if (target instanceof HTMLElement || target instanceof SVGElement) target.focus();
  }

  applyFilter() {
    const wanted = this.filter.value.toLowerCase();
    for (const { element } of this.figures) element.hidden = !element.textContent?.toLowerCase().includes(wanted);
    const isNothingFound = wanted !== "" && this.figures.every(({ element }) => element.hidden);
    this.filter.ariaInvalid = `${isNothingFound}`;
    this.note.textContent = isNothingFound ? `No drawing has “${this.filter.value}” in it.` : this.remark;
  }

  markSelection() {
    const { selection, view } = this.store;
    const isSelected = (/** @type {Origin | undefined} */ origin) =>
      selection?.path ? `${origin?.path}` === `${selection.path}` : !!selection && origin?.line === selection.line && origin.file === selection.file;
    for (const [element, part] of this.parts) element.classList.toggle("selected", isSelected(part.origin));
    this.figures.forEach(({ element }, at) => element.classList.toggle("selected", isSelected(view.figures?.[at]?.origin)));
  }

  /** @param {import("../scene.js").Highlight | null} highlight */
  light(highlight) {
    const { nodes = [], edges = [] } = highlight ?? {};
    this.figures.forEach(({ element }, at) => light(element, nodes[at], edges[at] ?? []));
    const moved = this.figures.find((_, at) => this.lit[at] !== nodes[at])?.element.querySelector(".node.lit");
    if (moved && this.lit.length > 0) this.viewport.reveal(moved);
    this.lit = nodes;
  }
}
