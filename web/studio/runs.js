// Shows a run on the drawing, and lets the user continue it by hand from any of its states.

import { button, html } from "../dom.js";
import { Player } from "../player.js";
import { highlightAt, valueAt } from "../scene.js";
import { ask } from "./api.js";
import { refill } from "./forms.js";
import { Result } from "./results.js";
import { joined } from "./run_joining.js";
import { inputFields, moveForm } from "./step_form.js";

/** @typedef {import("./store.js").Snapshot} Snapshot */
/** @typedef {import("./step_form.js").Options} Options */
/** @typedef {{title: string, scene: import("../scene.js").Scene, inputs: string[][], edges: string[][], ending: string[]}} Run */

export class Runs {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store */
  constructor(root, store) {
    this.root = root;
    this.store = store;
    this.result = new Result(store);
    /** @type {Run | null} */
    this.run = null;
    this.step = 0;
    /** It counts the questions, so that the answer to an outdated one is dropped. */
    this.asked = 0;
    this.isAsking = false;
    /** @type {Set<string>} */
    this.raised = new Set();
    this.title = html("strong");
    this.ending = html("div", { class: "faint" });
    this.choices = html("div");
    this.stage = html("div", { class: "player" });
    this.columns = html("div", { class: "columns" }, [html("div", { class: "narrow" }, [this.ending, this.choices]), this.stage]);
    this.divergence = html("p", { class: "error" });
    this.saving = button("Save trace", () => this.save(), { hidden: "" });
    root.append(html("p", { class: "row" }, [button("New run", () => this.start()), this.saving, this.title]), this.divergence, this.result.element);
    store.on("file", () => this.clear());
    store.on("view", () => this.followModel());
    root.addEventListener("shown", () => this.followModel());
  }

  /** @param {number} step @returns {string[] | null} */
  state(step = this.step) {
    return this.run?.scene.columns.map((waveform) => valueAt(waveform, step)) ?? null;
  }

  clear() {
    [this.run, this.title.textContent, this.divergence.textContent, this.saving.hidden] = [null, "", "", true];
    for (const part of [this.stage, this.ending, this.choices]) part.replaceChildren();
    this.asked++;
    this.raised = new Set();
    this.result.clear();
  }

  async start() {
    this.clear();
    this.result.show(await this.store.snapshot(), [this.columns]);
    const options = await this.offer();
    if (options?.obstacle === null && options.machines.every((machine) => machine.options.length === 1)) await this.take(this.stepRequest(), false);
  }

  /** @param {Run} run @param {Snapshot | null} snapshot The model that it is a run of. @param {number} step */
  open(run, snapshot, step = 0) {
    [this.run, this.title.textContent, this.divergence.textContent, this.saving.hidden] = [run, run.title, "", false];
    if (snapshot !== this.result.snapshot) this.result.show(snapshot, [this.columns]);
    new Player(this.stage, run.scene, [], (reached) => this.arrive(reached)).show(step);
  }

  /** @param {number} step */
  arrive(step) {
    if (!this.run) return;
    this.step = step;
    this.raised = new Set(this.run.inputs[step] ?? []);
    this.ending.replaceChildren(...(step === this.run.scene.states - 1 ? this.run.ending : []).map((line) => html("p", {}, [line])));
    this.result.light(highlightAt(this.run.scene, step));
    void this.offer();
  }

  /** @returns {{state: string[] | null, steps: string, edges: string[] | null} | null} How the run goes on, if it does with the inputs that are set. */
  next() {
    const { run, step, raised } = this;
    const inputs = run?.inputs[step];
    if (!run || !inputs || inputs.length !== raised.size || !inputs.every((input) => raised.has(input))) return null;
    const [{ states, loopTo, numbers }, edges] = [run.scene, run.edges[step] ?? null];
    if (step + 1 < states) return { state: this.state(step + 1), steps: `${BigInt(numbers[step + 1]) - BigInt(numbers[step])}`, edges };
    return loopTo === null ? null : { state: this.state(loopTo), steps: "1", edges };
  }

  /** @returns {object} */
  stepRequest() {
    return { ...this.result.snapshot?.texts, state: this.state(), inputs: [...this.raised], next: this.next() };
  }

  /**
   * While the slider moves, only the latest state is asked about.
   * @returns {Promise<Options | undefined>}
   */
  async offer() {
    const number = ++this.asked;
    this.choices.ariaBusy = "true";
    if (this.isAsking || !this.result.snapshot) return;
    this.isAsking = true;
    const request = this.stepRequest();
    /** @type {Options} */
    const options = await ask("options", request).catch((error) => ({ inputs: [], typedInputs: [], obstacle: error.message }));
    this.isAsking = false;
    if (number !== this.asked) return this.offer();
    this.choices.ariaBusy = "false";
    const inputs = this.run ? inputFields(options, this.raised, () => this.offer()) : "";
    const light = (/** @type {import("../scene.js").Highlight} */ highlight) => this.result.light(highlight);
    if (options.obstacle) {
      refill(this.choices, [inputs, html("p", { class: "error" }, [options.obstacle])]);
      if (!this.next()) light({ nodes: this.state() ?? [], edges: [] });
    } else {
      const remark = this.next() && !options.ofRun ? html("p", { class: "faint" }, ["The run's own step is not among those that are listed."]) : "";
      refill(this.choices, [inputs, moveForm(options, this.state(), light, (picks, waits) => this.take({ ...request, ...picks }, waits)), remark]);
    }
    return options;
  }

  /** @param {object} request @param {boolean} waits */
  async take(request, waits) {
    const { run, step, asked } = this;
    if (this.choices.ariaBusy === "true") return;
    this.choices.ariaBusy = "true";
    const next = await ask("step", { ...request, waits }).finally(() => (this.choices.ariaBusy = `${asked !== this.asked}`));
    if (asked !== this.asked) return;
    const whole = run ? joined(run, step, next) : next;
    this.open(whole, this.result.snapshot, whole.scene.states - 1);
  }

  /**
   * @param {Run} run @param {Snapshot | null} snapshot @param {number} steps How many of the run's entries are replayed.
   * @returns {Promise<{text: string, divergence: string | null, run: Run | null}>}
   */
  replay({ scene, inputs, edges }, snapshot, steps = inputs.length) {
    const [columns, loopTo] = [scene.columns.map((column) => column.changes), steps < inputs.length ? null : scene.loopTo];
    return ask("trace", { ...snapshot?.texts, columns, names: scene.columns.map(({ name }) => name), numbers: scene.numbers, edges, inputs: inputs.slice(0, steps), loopTo });
  }

  /** After an edit, the same steps are taken in the changed model. If they cannot be, the run stays, and is stale. */
  async followModel() {
    const { run, step, store, result } = this;
    this.divergence.replaceChildren();
    if (!run || this.root.hidden || result.isCurrent || !store.isViewed) return;
    const snapshot = { texts: store.texts(), fingerprint: store.view.fingerprint };
    const attempt = (/** @type {number} */ steps) => this.replay(run, snapshot, steps).catch((error) => ({ run: null, divergence: error.message }));
    const whole = await attempt(run.inputs.length);
    const start = whole.run ?? (await attempt(step)).run;
    if (run !== this.run || !store.isCurrent(snapshot)) return;
    const isEarlier = (/** @type {string} */ number) => BigInt(number) < BigInt(run.scene.numbers[step]);
    const goOn = () => start && this.open(start, snapshot, start.scene.numbers.filter(isEarlier).length);
    if (whole.run) return goOn();
    const offer = start ? button(`Go on from step ${run.scene.numbers[step]}`, goOn) : "";
    this.divergence.replaceChildren(`The changed model no longer gets this far: ${whole.divergence}. `, offer);
  }

  async save() {
    if (!this.run) return;
    const { text } = await this.replay(this.run, this.result.snapshot);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    html("a", { href, download: `${this.store.file.replace(/^.*\/|\.(cxl|csm)$/gi, "")}-trace.json` }).click();
  }
}
