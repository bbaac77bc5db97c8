// Shows the states in which a subformula is true, and the subformulas that are true in a state.

import { button, html } from "../dom.js";
import { Asker } from "./api.js";
import { choice, form, labelled, offer, refill } from "./forms.js";

/** @typedef {{depth: number, formula: string, count: string | null, here: boolean | null}} Row */

const MOST_COLUMNS = 16;

/** @param {string[]} titles @param {(Node | string)[][]} rows @param {string} name @returns {HTMLElement} */
function table(titles, rows, name) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {(Node | string)[]} */ cells) => html("tr", {}, cells.map((cell) => html(tag, {}, [cell])));
  return html("table", { "aria-label": name }, [row("th", titles), ...rows.map((cells) => row("td", cells))]);
}

export class Why {
  /**
   * @param {HTMLElement} root @param {import("./store.js").Store} store
   * @param {import("./canvas.js").Canvas} canvas @param {import("./runs.js").Runs} runs
   */
  constructor(root, store, canvas, runs) {
    this.store = store;
    this.canvas = canvas;
    this.asker = new Asker();
    this.property = choice([]);
    this.value = choice(["true", "false"]);
    this.chosen = 0;
    /** @type {string[] | null} */
    this.state = null;
    this.subformulas = html("div");
    this.states = html("div");
    this.value.addEventListener("change", () => this.ask());
    const asking = form("Ask", [labelled("Property", this.property)], () => this.open(this.property.value));
    const ofTheRun = button("Use the run's present state", () => this.choose(this.chosen, runs.state()));
    const controls = html("div", { class: "row" }, [asking, labelled("List the states in which it is", this.value), ofTheRun, this.asker.element]);
    root.append(controls, html("div", { class: "columns" }, [this.subformulas, this.states]));
    store.on("view", () => offer(this.property, store.view.properties ?? []));
    store.on("text", () => this.clear());
  }

  clear() {
    this.state = null;
    for (const part of [this.subformulas, this.states]) part.replaceChildren();
  }

  /** @param {string} name @returns {Promise<void>} */
  open(name) {
    this.property.value = name;
    return this.choose(0, null);
  }

  /** @param {number} chosen @param {string[] | null} state @returns {Promise<void>} */
  choose(chosen, state) {
    [this.chosen, this.state] = [chosen, state];
    return this.ask();
  }

  async ask() {
    const { chosen, state } = this;
    const question = { property: this.property.value, chosen, state, value: this.value.value === "true" };
    /** @type {{rows: Row[], names: string[], states: string[][]}} */
    const { rows, names, states } = await this.asker.ask("why", { ...(await this.store.document()), ...question });
    const link = (/** @type {string} */ text, /** @type {boolean} */ isOn, /** @type {() => unknown} */ action) =>
      button(text, action, { class: "link", "aria-pressed": `${isOn}` });
    const subformulas = rows.map(({ depth, formula, count, here }, at) => [
      link("  ".repeat(depth) + formula, at === chosen, () => this.choose(at, state)),
      count ?? "of runs",
      here === null ? "" : here ? "✓ true" : "✗ false",
    ]);
    refill(this.subformulas, [table(["subformula", "true in", state ? "in the lit state" : ""], subformulas, "Subformulas")]);
    const all = [...names.keys()];
    const columns = (all.length > MOST_COLUMNS ? all.filter((at) => states.some((values) => values[at] !== states[0][at])) : all).slice(0, MOST_COLUMNS);
    const listed = states.map((values, at) => [link(`state ${at + 1}`, `${values}` === `${state}`, () => this.choose(chosen, values)), ...columns.map((column) => values[column])]);
    const none = rows[chosen]?.count === null ? "A state alone does not decide this subformula." : "There is no such state.";
    refill(this.states, [states.length > 0 ? table(["", ...columns.map((at) => names[at])], listed, "States") : html("p", {}, [none])]);
    this.canvas.light(state ?? []);
  }
}
