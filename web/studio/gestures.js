// Editing on the drawing: selecting, moving, joining, adding and deleting.

import { ARROW_KEYS, drag, svg } from "../dom.js";

/** @typedef {import("./store.js").Path} Path */
/** @typedef {{into?: string, structure?: number}} EditContext */
/** @typedef {{x: number, y: number}} Point */

const NUDGE = 20;
const LEAST_DRAG = 4;
/** The layout keeps boxes this far apart. */
const CLEARANCE = 9;
const NEW_NODE_SIZE = { width: 60, height: 32 };

/** @param {DOMRect} box @returns {Point} */
const centreOf = ({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 });

/** @param {Element | null | undefined} group @returns {DOMRect | undefined} In the units of its drawing; an edge has none. */
const boxOf = (group) => group?.querySelector("rect")?.getBBox();

/** @param {Point} point @returns {[string, string][]} */
const coordinates = ({ x, y }) => [["x", `${Math.round(x)}`], ["y", `${Math.round(y)}`]];

/** @param {import("./store.js").Part | undefined} part @returns {Path} */
function editablePath(part) {
  if (part?.origin.path) return part.origin.path;
  throw new Error(`\`${part?.name}\` comes from ${part?.origin.file ?? "a loop"}, so it is edited in the text.`);
}

export class Gestures {
  /** @param {import("./canvas.js").Canvas} canvas @param {(focus: boolean) => void} inspect Shows the selection's fields. */
  constructor(canvas, inspect) {
    this.canvas = canvas;
    this.store = canvas.store;
    this.inspect = inspect;
    canvas.list.addEventListener("pointerdown", (event) => this.press(event));
    canvas.list.addEventListener("keydown", (event) => this.key(event));
    canvas.list.addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && this.select(target, false));
    canvas.viewport.frame.addEventListener("dblclick", (event) => this.doubleClick(event));
  }

  /** @param {Element} element @param {boolean} focus */
  select(element, focus) {
    this.store.select(this.canvas.parts.get(element)?.origin ?? null);
    this.inspect(focus);
  }

  /** The layout moves a node that has no position out of the way, but not one that the user has placed.
   * @param {number} machine @param {Point} centre @param {{width: number, height: number}} size @param {Element | null} moved
   */
  requireRoom(machine, centre, { width, height }, moved) {
    for (const [group, { name, isPlaced }] of this.canvas.parts) {
      const box = isPlaced && group !== moved && this.canvas.machineOf(group) === machine && boxOf(group);
      if (!box) continue;
      const { x, y } = centreOf(box);
      const meets = Math.abs(x - centre.x) < (width + box.width) / 2 + CLEARANCE && Math.abs(y - centre.y) < (height + box.height) / 2 + CLEARANCE;
      if (meets) throw new Error(`There is no room there, because \`${name}\` is in the way.`);
    }
  }

  /** An edit may shift the whole drawing, so this pans until a node is at a point of the screen again.
   * @param {number} machine @param {Path} path @param {Point} point
   */
  keepAt(machine, path, point) {
    const box = this.canvas.partAt(machine, path)?.querySelector("rect")?.getBoundingClientRect();
    if (box) this.canvas.viewport.pan(point.x - centreOf(box).x, point.y - centreOf(box).y);
  }

  /** @param {number} machine @param {Path} path @param {number} dx @param {number} dy @param {EditContext} context */
  async move(machine, path, dx, dy, context) {
    const { canvas } = this;
    let point = { x: 0, y: 0 };
    await this.store.edit(() => {
      const group = canvas.partAt(machine, path);
      const [box, screen] = [boxOf(group), group?.querySelector("rect")?.getBoundingClientRect()];
      if (!group || !box || !screen) throw new Error("That node is no longer drawn.");
      const centre = { x: centreOf(box).x + dx, y: centreOf(box).y + dy };
      this.requireRoom(machine, centre, box, group);
      const scale = group.hasAttribute("transform") ? 0 : canvas.viewport.scale;
      point = { x: centreOf(screen).x + dx * scale, y: centreOf(screen).y + dy * scale };
      group.setAttribute("transform", `translate(${dx},${dy})`);
      return { kind: "set", path, values: coordinates(centre) };
    }, context).finally(() => canvas.partAt(machine, path)?.removeAttribute("transform"));
    this.keepAt(machine, path, point);
  }

  /** @param {number} machine @param {string} source @param {Element | null | undefined} to @param {EditContext} context */
  async join(machine, source, to, context) {
    const target = to && boxOf(to) && this.canvas.machineOf(to) === machine && this.canvas.parts.get(to)?.name;
    if (!target) throw new Error("An edge ends at a node of the same machine.");
    const path = editablePath(this.store.view.figures?.[machine]);
    this.store.selectPath(await this.store.edit({ kind: "add", path, tag: "edge", values: [["from", source], ["to", target]] }, context));
    this.inspect(true);
  }

  /** A click selects. A drag moves a node, or with Shift draws an edge. @param {PointerEvent} down */
  press(down) {
    const { canvas } = this;
    const group = down.target instanceof Element ? down.target.closest("g[role]") : null;
    const part = group && canvas.parts.get(group);
    if (!group || !part || down.button !== 0) return;
    const [box, machine, band] = [boxOf(group), canvas.machineOf(group), svg("path", { class: "edge lit", "pointer-events": "none" })];
    let [dx, dy, isDrag] = [0, 0, false];
    // The text may be redrawn during the drag, and then the path leads elsewhere.
    const { structure } = this.store.viewed;
    this.store.select(part.origin);
    drag(down, (right, below) => {
      isDrag ||= !!box && Math.hypot(right, below) >= LEAST_DRAG;
      if (!box || !isDrag) return;
      [dx, dy] = [right / canvas.viewport.scale, below / canvas.viewport.scale];
      if (down.shiftKey) {
        band.setAttribute("d", `M${centreOf(box).x},${centreOf(box).y}l${dx},${dy}`);
        group.after(band);
      } else if (part.origin.path) {
        canvas.viewport.isFitted = false;
        group.setAttribute("transform", `translate(${dx},${dy})`);
      }
    }, async (up) => {
      band.remove();
      if (!up) group.removeAttribute("transform");
      else if (!isDrag) this.inspect(false);
      else if (down.shiftKey) await this.join(machine, part.name, document.elementFromPoint(up.clientX, up.clientY)?.closest("g[role]"), { structure });
      else await this.move(machine, editablePath(part), dx, dy, { structure });
    });
  }

  /** On a part it goes to the part's fields. Elsewhere it adds a node to the nearest machine. @param {MouseEvent} event */
  async doubleClick({ target, clientX: x, clientY: y }) {
    const { canvas, store } = this;
    if (target instanceof Element && target.closest("g[role], button")) return this.inspect(true);
    const distances = canvas.figures.map(({ element }) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return element.hidden ? Infinity : Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    });
    const machine = distances.indexOf(Math.min(...distances));
    const [figure, drawing] = [store.view.figures?.[machine], canvas.figures[machine]?.element.querySelector("svg")];
    if (!figure || !drawing) throw new Error("A node is added to a machine that is drawn, and here is none.");
    const [screen, origin, { scale }] = [drawing.getBoundingClientRect(), drawing.viewBox.baseVal, canvas.viewport];
    const centre = { x: origin.x + (x - screen.x) / scale, y: origin.y + (y - screen.y) / scale };
    this.requireRoom(machine, centre, NEW_NODE_SIZE, null);
    let number = 1;
    while (figure.nodes.some(({ name }) => name === `Node${number}`)) number++;
    canvas.viewport.isFitted = false;
    const path = await store.edit({ kind: "add", path: editablePath(figure), tag: "node", values: [["name", `Node${number}`], ...coordinates(centre)] });
    this.keepAt(machine, path, { x, y });
    store.selectPath(path);
    this.inspect(true);
  }

  /** @param {KeyboardEvent} event */
  async key(event) {
    const { canvas, store } = this;
    const element = event.target instanceof Element ? event.target : canvas.root;
    const [part, arrow] = [canvas.parts.get(element), boxOf(element) && ARROW_KEYS[event.key]];
    if (!part || !(arrow || ["Enter", " ", "F2", "Delete"].includes(event.key))) return;
    event.preventDefault();
    if (arrow) {
      await this.move(canvas.machineOf(element), editablePath(part), arrow[0] * NUDGE, arrow[1] * NUDGE, { into: `nudge ${part.origin.path}` });
    } else if (event.key === "Delete") {
      store.selectPath(await store.edit({ kind: "remove", path: editablePath(part) }));
      // A key that is held down must not go on to delete the whole machine.
      canvas.viewport.frame.focus();
    } else {
      this.select(element, true);
    }
  }
}
