// Adding properties, and their verdicts.

import { button, html } from "../dom.js";
import { Asker } from "./api.js";
import { choice, completing, form, labelled, offer, textField } from "./forms.js";

/** @typedef {import("./runs.js").Run} Run */
/** @typedef {{name: string, formula: string, verdict: string, isUnexpected: boolean, notes: string[], evidence: string, runs: Run[]}} Answer */
/** @typedef {{message: string, run: Run | null}} Remark */
/** @typedef {{facts: string, notices: Remark[], computes: Remark[], answers: Answer[]}} Result */

const EVERY = "every property";
/** @type {Record<string, {pattern: string, fields: string[]}>} */
const KINDS = {
  "a formula": { pattern: "", fields: ["formula"] },
  "it never happens": { pattern: "absence", fields: ["guard"] },
  "it is always true": { pattern: "universality", fields: ["guard"] },
  "it happens in the end": { pattern: "existence", fields: ["guard"] },
  "one thing is answered by another": { pattern: "response", fields: ["if", "then"] },
  "one thing comes before another": { pattern: "precedence", fields: ["first", "then"] },
};

export class Checks {
  /**
   * @param {HTMLElement} root @param {import("./store.js").Store} store
   * @param {{run: (run: Run, text: string) => void, why: (name: string) => void, play: (name: string) => void}} open
   */
  constructor(root, store, open) {
    this.store = store;
    this.open = open;
    this.asker = new Asker();
    this.which = choice([EVERY]);
    this.results = html("div");
    this.checked = "";
    this.stale = html("span", { class: "faint", hidden: "" }, ["The model has changed since."]);
    const checking = form("Check", [labelled("Which", this.which)], () => this.check());
    root.append(this.adder(), html("div", { class: "row" }, [checking, this.asker.element, this.stale]), this.results);
    store.on("view", () => offer(this.which, [EVERY, ...(store.view.properties ?? [])]));
    store.on("text", () => (this.stale.hidden = !this.results.hasChildNodes() || store.text === this.checked));
  }

  /** @returns {HTMLElement} */
  adder() {
    const [name, kind, slots] = [textField("", { required: "" }), choice(Object.keys(KINDS)), html("span", { class: "row" })];
    const arrange = () => slots.replaceChildren(...KINDS[kind.value].fields.map((key) => completing(key, textField("", { required: "" }), () => this.store.view.names)));
    kind.addEventListener("change", arrange);
    arrange();
    return form("Add property", [labelled("New property", name), labelled("says", kind), slots], async () => {
      const { pattern, fields } = KINDS[kind.value];
      /** @type {[string, string][]} */
      const values = [...slots.querySelectorAll("input")].map((field, at) => [fields[at], field.value.trim()]);
      const tag = pattern ? "require" : "property";
      this.store.selectPath(await this.store.edit({ kind: "add", path: [], tag, values: [["name", name.value.trim()], ["pattern", pattern], ...values] }));
      for (const field of [name, ...slots.querySelectorAll("input")]) field.value = "";
    });
  }

  async check() {
    const request = { ...(await this.store.document()), property: this.which.selectedIndex > 0 ? this.which.value : null };
    this.results.replaceChildren();
    /** @type {Result} */
    const { facts, notices, computes, answers } = await this.asker.ask("check", request);
    [this.checked, this.stale.hidden] = [request.text, request.text === this.store.text];
    const remark = (/** @type {Remark} */ { message, run }, /** @type {string} */ kind) => html("p", { class: kind }, [message, run ? button(run.title, () => this.open.run(run, this.checked)) : ""]);
    const remarks = [...computes.map((computed) => remark(computed, "card")), ...notices.map((notice) => remark(notice, "card unsure"))];
    const cards = [...answers].sort((a, b) => Number(b.isUnexpected) - Number(a.isUnexpected)).map((answer) => this.card(answer));
    this.results.replaceChildren(html("p", { class: "faint" }, [facts]), ...cards, ...remarks);
  }

  /** @param {Answer} answer @returns {HTMLElement} */
  card({ name, formula, verdict, isUnexpected, notes, evidence, runs }) {
    const [status, mark] = verdict === "unknown" ? ["unsure", "?"] : isUnexpected ? ["bad", "✗"] : ["good", "✓"];
    const actions = runs.map((run) => button(run.title, () => this.open.run(run, this.checked)));
    if (this.store.view.properties?.includes(name) && verdict !== "unknown") {
      actions.push(button("Ask why", () => this.open.why(name)));
      if (verdict === "fails") actions.push(button("Play", () => this.open.play(name)));
    }
    return html("section", { class: `card ${status}`, "aria-label": name }, [
      html("p", {}, [html("span", { class: "badge" }, [`${mark} ${verdict}`]), " ", html("strong", {}, [name]), " ", html("code", {}, [formula]), ...actions]),
      ...notes.map((note) => html("p", { class: "faint" }, [note])),
      evidence ? html("details", {}, [html("summary", {}, ["Where it goes wrong"]), html("pre", {}, [evidence])]) : "",
    ]);
  }
}
