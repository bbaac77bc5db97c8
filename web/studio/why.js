// Shows the states in which a subformula is true, and the subformulas that are true in a state.

import { button, html } from "../dom.js";
import { choice, labelled, offer, question, refill } from "./forms.js";
import { Result } from "./results.js";

/** @typedef {{depth: number, formula: string, count: string | null, here: boolean | null}} Row */

const MOST_COLUMNS = 16;

/** @param {string[]} titles @param {(Node | string)[][]} rows @param {string} name @returns {HTMLElement} */
function table(titles, rows, name) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {(Node | string)[]} */ cells) => html("tr", {}, cells.map((cell) => html(tag, {}, [cell])));
  return html("table", { "aria-label": name }, [row("th", titles), ...rows.map((cells) => row("td", cells))]);
}

export class Why {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store @param {import("./runs.js").Runs} runs */
  constructor(root, store, runs) {
    this.store = store;
    this.result = new Result(store);
    this.property = choice([]);
    this.value = choice(["true", "false"]);
    /** @type {{property: string, chosen: number, state: string[] | null}} What is shown. */
    this.asked = { property: "", chosen: 0, state: null };
    this.subformulas = html("div");
    this.states = html("div");
    this.value.addEventListener("change", () => this.result.isCurrent && this.choose(this.asked.chosen, this.asked.state));
    const asking = question("Ask", [labelled("Property", this.property)], () => this.open(this.property.value));
    const ofTheRun = button("Use the run's present state", async () => {
      const state = runs.result.isCurrent && runs.state();
      if (!state) throw new Error("The Step tab has no run of the model as it is now.");
      await this.open(this.property.value, state);
    });
    root.append(html("div", { class: "row" }, [asking, labelled("List the states in which it is", this.value), ofTheRun]), this.result.element);
    store.on("view", () => offer(this.property, store.view.properties ?? []));
  }

  /** @param {string} property @param {string[] | null} state */
  async open(property, state = null) {
    const chosen = state && this.result.isCurrent && property === this.asked.property ? this.asked.chosen : 0;
    this.property.value = property;
    const [snapshot, reply] = await this.result.ask("why", { property, chosen, state, value: this.value.value === "true" });
    this.result.show(snapshot, [html("div", { class: "columns" }, [this.subformulas, this.states])]);
    this.show({ property, chosen, state }, reply);
  }

  /** @param {number} chosen @param {string[] | null} state */
  async choose(chosen, state) {
    const asked = { ...this.asked, chosen, state };
    this.show(asked, await this.result.askFurther("why", { ...asked, value: this.value.value === "true" }));
  }

  /** @param {Why["asked"]} asked @param {{rows: Row[], names: string[], states: string[][]}} reply */
  show(asked, { rows, names, states }) {
    const { chosen, state } = (this.asked = asked);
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
    this.result.light(state && { nodes: state, edges: [] });
  }
}
