// The machines as drawings, on which parts are selected, moved and joined.

import { button, html, light, svg } from "../dom.js";
import { choice, form, labelled, textField } from "./forms.js";

/** @typedef {import("./store.js").Origin} Origin */

const NUDGE = 20;
const LEAST_DRAG = 4;
/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Canvas {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store @param {(focus: boolean) => void} inspect */
  constructor(root, store, inspect) {
    this.root = root;
    this.store = store;
    this.inspect = inspect;
    /** @type {{drawn: string, element: HTMLElement}[]} By machine. */
    this.figures = [];
    /** @type {Map<Element, import("./store.js").Part>} */
    this.parts = new Map();
    /** @type {string[]} */
    this.lit = [];
    this.list = html("div", { class: "figures" });
    this.note = html("p", { class: "faint" });
    this.filter = textField();
    this.filter.addEventListener("input", () => this.applyFilter());
    const name = textField("", { required: "" });
    const adding = form("Add machine", [labelled("Machine", name)], async () => {
      store.selectPath(await store.edit({ kind: "add", path: [], tag: "machine", values: [["name", name.value.trim()]] }));
      name.value = "";
      inspect(false);
    });
    this.zoom = choice(["50%", "75%", "100%", "125%"], "100%");
    this.zoom.addEventListener("change", () => root.style.setProperty("--zoom", this.zoom.value));
    root.append(html("div", { class: "row" }, [adding, labelled("Find", this.filter), labelled("Zoom", this.zoom)]), this.note, this.list);
    this.list.addEventListener("pointerdown", (event) => this.press(event));
    this.list.addEventListener("keydown", (event) => this.key(event));
    store.on("view", () => this.draw());
    store.on("selection", () => this.markSelection());
  }

  draw() {
    const { figures, machines = 0 } = this.store.view;
    this.root.classList.toggle("stale", !figures);
    if (!figures) return void (this.note.textContent = "The drawing waits until the text is repaired.");
    const tooMany = machines > figures.length ? `The first ${figures.length} of ${machines} machines are drawn.` : "";
    this.note.textContent = figures.length === 0 ? "There is no machine yet." : tooMany;
    const focused = this.parts.get(document.activeElement ?? this.root);
    this.parts.clear();
    this.figures = figures.map((figure, at) => {
      const drawn = figure.name + (figure.svg ?? figure.excuse);
      const rendered = this.figures[at]?.drawn === drawn ? this.figures[at] : { drawn, element: this.figure(figure, at) };
      this.register(rendered.element, figure);
      return rendered;
    });
    this.list.replaceChildren(...this.figures.map((rendered) => rendered.element));
    this.applyFilter();
    this.markSelection();
    const same = [...this.parts].find(([, part]) => focused?.origin.path && `${part.origin.path}` === `${focused.origin.path}`);
    if (same?.[0] instanceof SVGElement) same[0].focus();
  }

  /** @param {import("./store.js").Figure} figure @param {number} at @returns {HTMLElement} */
  figure({ name, svg: drawing, excuse }, at) {
    const caption = button(name, () => {
      this.store.select(this.store.view.figures?.[at].origin ?? null);
      this.inspect(true);
    });
    const element = html("figure", { "aria-label": name }, [html("figcaption", {}, [caption]), excuse ?? ""]);
    // The server has escaped all text in it.
    element.insertAdjacentHTML("beforeend", drawing ?? "");
    for (const edge of element.querySelectorAll(".edge")) edge.after(svg("path", { class: "grip", d: edge.getAttribute("d") ?? "" }));
    return element;
  }

  /** @param {HTMLElement} element @param {import("./store.js").Figure} figure */
  register(element, { nodes, edges }) {
    for (const [kind, parts] of Object.entries({ node: nodes, edge: edges })) {
      const byKey = new Map(parts.map((part) => [part.key, part]));
      for (const shape of element.querySelectorAll(`[data-${kind}]`)) {
        const [group, part] = [shape.parentElement, byKey.get(shape.getAttribute(`data-${kind}`) ?? "")];
        if (!group || !part) continue;
        for (const [key, value] of [["role", "button"], ["tabindex", "0"], ["aria-label", `${kind} ${part.name}`]]) group.setAttribute(key, value);
        group.classList.toggle("generated", !part.origin.path);
        this.parts.set(group, part);
      }
    }
  }

  focus() {
    const target = this.list.querySelector("g.selected, figure.selected button") ?? this.filter;
    if (target instanceof HTMLElement || target instanceof SVGElement) target.focus();
  }

  applyFilter() {
    const wanted = this.filter.value.toLowerCase();
    for (const { element } of this.figures) element.hidden = !element.ariaLabel?.toLowerCase().includes(wanted);
  }

  markSelection() {
    const { selection, view } = this.store;
    const isSelected = (/** @type {Origin | undefined} */ origin) =>
      selection?.path ? `${origin?.path}` === `${selection.path}` : !!selection && origin?.line === selection.line && origin.file === selection.file;
    for (const [group, part] of this.parts) group.classList.toggle("selected", isSelected(part.origin));
    this.figures.forEach(({ element }, at) => element.classList.toggle("selected", isSelected(view.figures?.[at]?.origin)));
  }

  /** @param {string[]} nodes By machine. @param {(machine: number) => string[]} edges */
  light(nodes, edges = () => []) {
    this.figures.forEach(({ element }, at) => light(element, nodes[at], edges(at)));
    const moved = this.figures.find((_, at) => this.lit[at] !== nodes[at]);
    moved?.element.querySelector(".node.lit")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.lit = nodes;
  }

  /** @param {Element} group @param {number} dx @param {number} dy */
  async move(group, dx, dy) {
    const [box, path] = [group.querySelector("rect")?.getBBox(), this.parts.get(group)?.origin.path];
    if (!box || !path) return;
    const [x, y] = [box.x + box.width / 2 + dx, box.y + box.height / 2 + dy].map((coordinate) => `${Math.round(coordinate)}`);
    await this.store.edit({ kind: "set", path, values: [["x", x], ["y", y]] }, `move ${path}`).finally(() => group.removeAttribute("transform"));
  }

  /** @param {Element} from @param {Element | null | undefined} to */
  async join(from, to) {
    const machine = this.figures.findIndex((figure) => figure.element.contains(from) && figure.element.contains(to ?? null));
    const path = this.store.view.figures?.[machine]?.origin.path;
    const [source, target] = [from, to].map((group) => group?.querySelector("rect") && this.parts.get(group)?.name);
    if (!path || !source || !target) return;
    this.store.selectPath(await this.store.edit({ kind: "add", path, tag: "edge", values: [["from", source], ["to", target]] }));
    this.inspect(true);
  }

  /** A click selects. A drag moves a node, or with Shift draws an edge. @param {PointerEvent} down */
  press(down) {
    const group = down.target instanceof Element ? down.target.closest("g[role]") : null;
    const [part, box] = [group && this.parts.get(group), group?.querySelector("rect")?.getBBox()];
    if (!group || !part || down.button !== 0) return;
    this.store.select(part.origin);
    this.inspect(false);
    if (!box || !(part.origin.path || down.shiftKey)) return;
    const [dragging, band] = [new AbortController(), svg("path", { class: "edge lit", "pointer-events": "none" })];
    const scale = parseInt(this.zoom.value) / 100;
    const offset = (/** @type {PointerEvent} */ event) => [(event.clientX - down.clientX) / scale, (event.clientY - down.clientY) / scale];
    if (down.shiftKey) group.after(band);
    addEventListener("pointermove", (event) => {
      if (down.shiftKey) band.setAttribute("d", `M${box.x + box.width / 2},${box.y + box.height / 2}l${offset(event)}`);
      else group.setAttribute("transform", `translate(${offset(event)})`);
    }, dragging);
    addEventListener("pointerup", (event) => {
      const [dx, dy] = offset(event);
      dragging.abort();
      band.remove();
      if (Math.hypot(dx, dy) < LEAST_DRAG) group.removeAttribute("transform");
      else if (down.shiftKey) void this.join(group, document.elementFromPoint(event.clientX, event.clientY)?.closest("g[role]"));
      else void this.move(group, dx, dy);
    }, dragging);
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const group = event.target instanceof Element ? event.target : this.root;
    const origin = this.parts.get(group)?.origin;
    if (!origin) return;
    if (event.key === "Enter" || event.key === " ") {
      this.store.select(origin);
      this.inspect(true);
    } else if (["Delete", "Backspace"].includes(event.key) && origin.path) {
      this.parts.delete(group);
      void this.store.edit({ kind: "remove", path: origin.path }).then((parent) => {
        this.store.selectPath(parent);
        this.focus();
      });
    } else if (event.key in ARROWS) {
      void this.move(group, ARROWS[event.key][0] * NUDGE, ARROWS[event.key][1] * NUDGE);
    } else return;
    event.preventDefault();
  }
}
