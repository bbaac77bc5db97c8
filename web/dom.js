// Builds elements. Strings among the children become text, never markup.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Node | string)[]} children
 * @returns {E}
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function html(tag, attributes = {}, children = []) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes = {}, children = []) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} name @param {() => unknown} action @param {Attributes} attributes @returns {HTMLButtonElement} */
export function button(name, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, [name]);
  element.addEventListener("click", action);
  return element;
}

/**
 * Lights one node and some edges of a machine's diagram, and nothing else in it.
 * @param {Element} figure @param {string | undefined} node @param {string[]} edges
 */
export function light(figure, node, edges) {
  for (const part of figure.querySelectorAll("[data-node]")) part.classList.toggle("lit", part.getAttribute("data-node") === node);
  for (const part of figure.querySelectorAll("[data-edge]")) part.classList.toggle("lit", edges.some((key) => key === part.getAttribute("data-edge")));
}

/**
 * Follows the pointer from `down` until it is released. A drag that the browser cancels ends with `null`.
 * @param {PointerEvent} down @param {(dx: number, dy: number) => void} onMove @param {(up: PointerEvent | null) => void} onEnd
 */
export function drag(down, onMove, onEnd = () => {}) {
  const dragging = new AbortController();
  const end = (/** @type {PointerEvent} */ event) => {
    dragging.abort();
    onEnd(event.type === "pointerup" ? event : null);
  };
  addEventListener("pointermove", (event) => onMove(event.clientX - down.clientX, event.clientY - down.clientY), dragging);
  addEventListener("pointerup", end, dragging);
  addEventListener("pointercancel", end, dragging);
}

/** @type {Record<string, [number, number]>} */
export const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const CHARACTER_WIDTH = 7.3;

/**
 * Text that is cut to `width`, with the whole of it as a tooltip.
 * @param {string} text @param {number} width @param {Attributes} attributes
 * @returns {SVGElement}
 */
export function label(text, width, attributes) {
  const [letters, room] = [[...text], Math.max(2, Math.floor(width / CHARACTER_WIDTH))];
  if (letters.length <= room) return svg("text", attributes, [text]);
  return svg("text", attributes, [`${letters.slice(0, room - 1).join("")}…`, svg("title", {}, [text])]);
}
