// The elements that draw one machine, and the parts of the model that they stand for.

import { html, svg } from "../dom.js";

/** @typedef {import("./store.js").Part} Part */
/** @typedef {import("./store.js").Figure} Figure */

/** @param {Part[]} variables @returns {HTMLElement} */
export function variableList(variables) {
  const item = (/** @type {Part} */ { name }) => html("li", {}, [html("button", { type: "button", "aria-label": `variable ${name}` }, [name])]);
  return html("ul", { class: "variables" }, variables.map(item));
}

/** @param {Figure} figure @returns {HTMLElement} */
export function figureElement({ name, svg: drawing, excuse, variables }) {
  const caption = html("figcaption", {}, [html("button", { type: "button" }, [name])]);
  const element = html("figure", { "aria-label": name }, [caption, variableList(variables), excuse ? html("p", {}, [excuse]) : ""]);
  // The server has escaped all text in it.
  element.insertAdjacentHTML("beforeend", drawing ?? "");
  for (const edge of element.querySelectorAll(".edge")) edge.after(svg("path", { class: "grip", d: edge.getAttribute("d") ?? "" }));
  return element;
}

/** Makes the nodes and edges operable. @param {HTMLElement} element @param {Figure} figure @returns {[Element, Part][]} */
export function partsOf(element, { name, origin, nodes, edges, variables }) {
  const named = [{ name, origin }, ...variables];
  /** @type {[Element, Part][]} */
  const found = [...element.querySelectorAll("button")].map((control, at) => [control, named[at]]);
  for (const [kind, parts] of Object.entries({ node: nodes, edge: edges })) {
    const byKey = new Map(parts.map((part) => [part.key, part]));
    for (const shape of element.querySelectorAll(`[data-${kind}]`)) {
      const [group, part] = [shape.parentElement, byKey.get(shape.getAttribute(`data-${kind}`) ?? "")];
      if (!group || !part) continue;
      for (const [key, value] of [["role", "button"], ["tabindex", "0"], ["aria-label", `${kind} ${part.name}`]]) group.setAttribute(key, value);
      group.classList.toggle("generated", !part.origin.path);
      found.push([group, part]);
    }
  }
  return found;
}
