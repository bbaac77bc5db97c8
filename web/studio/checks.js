// Adding properties, and their verdicts.

import { button, html } from "../dom.js";
import { Asker } from "./api.js";
import { choice, completing, form, labelled, offer, question, textField } from "./forms.js";
import { Result } from "./results.js";

/** @typedef {import("./runs.js").Run} Run */
/** @typedef {{name: string, formula: string, verdict: string, isUnexpected: boolean, notes: string[], evidence: string, runs: Run[]}} Answer */
/** @typedef {{message: string, run: Run | null}} Remark */
/** @typedef {{facts: string, notices: Remark[], computes: Remark[], answers: Answer[]}} Verdicts */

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
   * @param {{run: (run: Run, snapshot: import("./store.js").Snapshot | null) => void, why: (name: string, holds: boolean) => void, play: (name: string) => void}} open
   */
  constructor(root, store, open) {
    this.store = store;
    this.open = open;
    this.progress = html("table", { "aria-label": "Progress" });
    this.result = new Result(store, new Asker((progress) => this.showProgress(progress)));
    this.which = choice([EVERY]);
    /** @type {string[]} The properties that are being checked. */
    this.checking = [];
    root.append(question("Check", [labelled("Which", this.which)], () => this.check()), this.result.element, this.progress, this.adder());
    store.on("view", () => offer(this.which, [EVERY, ...(store.view.properties ?? [])]));
  }

  /** @param {import("./api.js").Progress | null} progress */
  showProgress(progress) {
    const undecided = new Set(progress?.undecided ?? this.checking);
    this.checking = [...new Set([...this.checking, ...undecided])];
    const row = (/** @type {string} */ name) => html("tr", {}, [html("td", {}, [name]), html("td", {}, [undecided.has(name) ? "being checked…" : "decided"])]);
    this.progress.replaceChildren(...(progress ? this.checking.map(row) : []));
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
    const property = this.which.selectedIndex > 0 ? this.which.value : null;
    this.checking = property ? [property] : (this.store.view.properties ?? []);
    /** @type {[import("./store.js").Snapshot, Verdicts]} */
    const [snapshot, { facts, notices, computes, answers }] = await this.result.ask("check", { property });
    const remark = (/** @type {Remark} */ { message, run }, /** @type {string} */ kind) => html("p", { class: kind }, [message, run ? this.runButton(run) : ""]);
    const remarks = [...computes.map((computed) => remark(computed, "card")), ...notices.map((notice) => remark(notice, "card unsure"))];
    const cards = [...answers].sort((a, b) => Number(b.isUnexpected) - Number(a.isUnexpected)).map((answer) => this.card(answer));
    this.result.show(snapshot, [html("p", { class: "faint" }, [facts]), ...cards, ...remarks]);
  }

  /** @param {Run} run @param {string} subject What the Step tab says before its title. @returns {HTMLElement} */
  runButton(run, subject = "") {
    return button(run.title, () => this.open.run({ ...run, title: subject + run.title }, this.result.snapshot));
  }

  /** @param {Answer} answer @returns {HTMLElement} */
  card({ name, formula, verdict, isUnexpected, notes, evidence, runs }) {
    const [status, mark] = verdict === "unknown" ? ["unsure", "?"] : isUnexpected ? ["bad", "✗"] : ["good", "✓"];
    const actions = runs.map((run) => this.runButton(run, `${name}: `));
    if (this.store.view.properties?.includes(name) && verdict !== "unknown") {
      actions.push(button("Ask why", () => this.open.why(name, verdict === "holds")));
      if (verdict === "fails") actions.push(button("Play the game", () => this.open.play(name)));
    }
    return html("section", { class: `card ${status}`, "aria-label": name }, [
      html("p", {}, [html("span", { class: "badge" }, [`${mark} ${verdict}`]), " ", html("strong", {}, [name]), " ", html("code", {}, [formula]), ...actions]),
      ...notes.map((note) => html("p", { class: "faint" }, [note])),
      evidence ? html("details", {}, [html("summary", {}, ["Where it goes wrong"]), html("pre", {}, [evidence])]) : "",
    ]);
  }
}
