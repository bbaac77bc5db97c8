// The inputs and the moves from which the user puts a step together.

import { button, html } from "../dom.js";
import { checkbox, form, labelled } from "./forms.js";

/** @typedef {{text: string, node: string, edge: string | null, partner: [number, string] | null, isIdle: boolean}} Option */
/** @typedef {{name: string, ends: string[], values: string[]}} TypedInput */
/** @typedef {{turn: number, picks: number[]}} Picks The machine whose turn it is, and by machine a position among its options. */
/**
 * @typedef {object} Options
 * @property {string[]} inputs
 * @property {TypedInput[]} typedInputs
 * @property {boolean} takesTurns
 * @property {{name: string, options: Option[]}[]} machines
 * @property {Picks | null} ofRun Those with which the run goes on.
 * @property {string | null} obstacle
 */

const MOST_LISTED_MACHINES = 12;

/** @param {string[]} texts @param {number} chosen @returns {HTMLSelectElement} */
function selectAmong(texts, chosen) {
  return Object.assign(html("select", {}, texts.map((text) => html("option", {}, [text]))), { selectedIndex: chosen });
}

/** @param {Options} options @param {Set<string>} raised A typed input is in it as `name=value`. @param {() => void} onChange @returns {HTMLElement | string} */
export function inputFields({ inputs, typedInputs }, raised, onChange) {
  const boxes = inputs.map((name) => {
    const box = checkbox(raised.has(name));
    box.addEventListener("change", () => {
      raised[box.checked ? "add" : "delete"](name);
      onChange();
    });
    return labelled(name, box);
  });
  const valued = typedInputs.map(({ name, ends: [min, max], values }) => {
    const entry = () => [...raised].find((listed) => listed.startsWith(`${name}=`)) ?? "";
    const field = values.length > 0 ? selectAmong(values, 0) : html("input", { type: "number", min, max });
    field.value = entry().slice(name.length + 1) || (values[0] ?? min);
    field.addEventListener("change", () => {
      if (!field.value || !field.reportValidity()) return;
      raised.delete(entry());
      raised.add(`${name}=${field.value}`);
      onChange();
    });
    return labelled(name, field);
  });
  return boxes.length + valued.length > 0 ? html("fieldset", {}, [html("legend", {}, ["Inputs"]), ...boxes, ...valued]) : "";
}

/**
 * @param {Options} options @param {string[] | null} state `null` before the start.
 * @param {(highlight: import("../scene.js").Highlight) => void} onPick It is told at once, and after each change.
 * @param {(picks: Picks, waits: boolean) => unknown} take
 * @returns {HTMLElement}
 */
export function moveForm({ takesTurns, machines, ofRun }, state, onPick, take) {
  const firstMoves = machines.map(({ options }) => options.findIndex((option) => !option.isIdle));
  const usual = { turn: takesTurns ? Math.max(0, firstMoves.findIndex((move) => move >= 0)) : 0, picks: firstMoves.map((move) => Math.max(0, move)) };
  const turn = selectAmong(machines.map(({ name }) => name), (ofRun ?? usual).turn);
  const moves = (/** @type {number} */ machine) => !takesTurns || machine === turn.selectedIndex;
  const selects = machines.map(({ options }, at) => selectAmong(options.map(({ text }) => text), (ofRun && moves(at) ? ofRun : usual).picks[at]));
  const matters = (/** @type {number} */ at) => takesTurns || machines.length <= MOST_LISTED_MACHINES || machines[at].options.length > 1;
  const fields = machines.flatMap(({ name }, at) => (matters(at) ? [labelled(name, selects[at])] : []));
  const picks = () => ({ turn: turn.selectedIndex, picks: selects.map((select) => select.selectedIndex) });
  const element = form(state ? "Take this step" : "Start", takesTurns ? [labelled("Whose turn", turn), ...fields] : fields, () => take(picks(), false));
  element.lastElementChild?.classList.add("repeats");
  if (state) element.append(button("Repeat it while it only counts", () => take(picks(), true)));
  const follow = () => {
    const picked = machines.map(({ options }, at) => options[selects[at].selectedIndex]);
    const edges = picked.map(({ edge }, at) => (edge && moves(at) ? [edge] : []));
    picked.forEach(({ partner }, at) => partner && moves(at) && edges[partner[0]].push(partner[1]));
    selects.forEach((select, at) => {
      select.parentElement?.toggleAttribute("hidden", !moves(at));
      select.title = select.value;
    });
    onPick({ nodes: state ?? picked.map(({ node }) => node), edges });
  };
  element.addEventListener("change", follow);
  follow();
  return element;
}
