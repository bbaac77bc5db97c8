// Shows a run on the drawing, and lets the user continue it by hand from any of its states.

import { button, html } from "../dom.js";
import { Player } from "../player.js";
import { movesAt, valueAt } from "../scene.js";
import { ask } from "./api.js";
import { form, labelled, refill } from "./forms.js";

/** @typedef {import("../scene.js").Waveform} Waveform */
/** @typedef {{title: string, scene: import("../scene.js").Scene, inputs: string[][], edges: string[][], ending: string[]}} Run */
/** @typedef {{name: string, options: {text: string, edge: string | null, isIdle: boolean}[]}} Offer */
/** @typedef {{name: string, ends: string[], values: string[]}} TypedInput */
/** @typedef {{inputs: string[], typedInputs: TypedInput[], takesTurns: boolean, machines: Offer[], obstacle: string | null}} Options */

const MOST_LISTED_MACHINES = 12;

/**
 * Takes `before` up to `step`, and `after` from there on. A signal that one of them lacks is absent there.
 * @param {Waveform[]} before @param {Waveform[]} after @param {number} step @returns {Waveform[]}
 */
function joinedWaveforms(before, after, step) {
  const [earlier, later] = [before, after].map((waveforms) => new Map(waveforms.map(({ name, changes }) => [name, changes])));
  /** @type {Waveform["changes"]} */
  const absent = [[0, ""]];
  return [...new Set([...earlier.keys(), ...later.keys()])].map((name) => {
    const changes = (earlier.get(name) ?? absent).filter(([at]) => at < step);
    for (const [at, value] of later.get(name) ?? absent) if (changes.at(-1)?.[1] !== value) changes.push([step + at, value]);
    return { name, changes };
  });
}

/** @param {Run} run @param {number} step @param {Run} next One step, from the state at `step`. @returns {Run} */
function joined({ scene, inputs, edges }, step, next) {
  const joinedScene = {
    ...next.scene,
    states: step + 2,
    numbers: [...scene.numbers.slice(0, step + 1), String(BigInt(scene.numbers[step]) + 1n)],
    folds: scene.folds.filter((fold) => fold.to <= step),
    columns: joinedWaveforms(scene.columns, next.scene.columns, step),
    signals: joinedWaveforms(scene.signals, next.scene.signals, step),
    moves: [...scene.moves.filter((move) => move.step < step), ...next.scene.moves.map((move) => ({ ...move, step }))],
  };
  const edgesSoFar = next.edges.length === 0 ? [] : [...Array.from({ length: step }, (_, at) => edges[at] ?? []), ...next.edges];
  return { ...next, scene: joinedScene, inputs: [...inputs.slice(0, step), ...next.inputs], edges: edgesSoFar };
}

export class Runs {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store @param {import("./canvas.js").Canvas} canvas */
  constructor(root, store, canvas) {
    this.store = store;
    this.canvas = canvas;
    /** @type {Run | null} */
    this.run = null;
    this.step = 0;
    this.asked = 0;
    /** The text that the run was made on. */
    this.followed = "";
    this.isAsking = false;
    /** @type {Set<string>} */
    this.raised = new Set();
    this.title = html("strong");
    this.ending = html("div", { class: "faint" });
    this.choices = html("div");
    this.stage = html("div", { class: "player" });
    this.saving = button("Save trace", () => this.save(), { hidden: "" });
    const side = [html("p", { class: "row" }, [button("New run", () => this.start()), this.saving]), this.title, this.ending, this.choices];
    root.append(html("div", { class: "columns" }, [html("div", { class: "narrow" }, side), this.stage]));
    store.on("view", () => this.run && !root.hidden && this.offer());
  }

  /** @returns {string[] | null} */
  state() {
    return this.run?.scene.columns.map((waveform) => valueAt(waveform, this.step)) ?? null;
  }

  clear() {
    [this.run, this.title.textContent, this.saving.hidden] = [null, "", true];
    for (const part of [this.stage, this.ending, this.choices]) part.replaceChildren();
    this.asked++;
    this.raised.clear();
    this.canvas.light([]);
  }

  async start() {
    this.clear();
    const options = await this.offer();
    if (options?.obstacle === null && options.machines.every((machine) => machine.options.length === 1)) await this.take([], 0);
  }

  /** @param {Run} run @param {string} text @param {number} step */
  open(run, text, step = 0) {
    this.followed = text;
    [this.run, this.title.textContent, this.saving.hidden] = [run, run.title, false];
    new Player(this.stage, run.scene, [], (reached) => this.arrive(reached)).show(step);
  }

  /** @param {number} step */
  arrive(step) {
    if (!this.run) return;
    this.step = step;
    this.raised = new Set(this.run.inputs[step] ?? []);
    this.ending.replaceChildren(...(step === this.run.scene.states - 1 ? this.run.ending : []).map((line) => html("p", {}, [line])));
    this.light();
    void this.offer();
  }

  light() {
    const moves = this.run ? movesAt(this.run.scene, this.step) : [];
    this.canvas.light(this.state() ?? [], (machine) => moves.find((move) => move.machine === machine)?.edges ?? []);
  }

  /**
   * While the slider moves, only the latest state is asked about.
   * @returns {Promise<Options | undefined>}
   */
  async offer() {
    const number = ++this.asked;
    this.choices.ariaBusy = "true";
    if (this.isAsking) return;
    this.isAsking = true;
    const request = { ...(await this.store.document()), state: this.state(), inputs: [...this.raised] };
    /** @type {Options} */
    const options = await this.options(request.text, request).catch((error) => ({ inputs: [], typedInputs: [], takesTurns: false, machines: [], obstacle: error.message }));
    this.isAsking = false;
    if (number !== this.asked) return this.offer();
    this.choices.ariaBusy = "false";
    refill(this.choices, this.controls(options));
    return options;
  }

  /** A field for the value of a typed input, which `raised` holds as `name=value`. @param {TypedInput} input */
  valueField({ name, ends: [min, max], values }) {
    const entry = () => [...this.raised].find((listed) => listed.startsWith(`${name}=`)) ?? "";
    const field = values.length > 0 ? html("select", {}, values.map((value) => html("option", {}, [value]))) : html("input", { type: "number", min, max });
    field.value = entry().slice(name.length + 1) || (values[0] ?? min);
    field.addEventListener("change", () => {
      if (!field.value || !field.reportValidity()) return;
      this.raised.delete(entry());
      this.raised.add(`${name}=${field.value}`);
      void this.offer();
    });
    return labelled(name, field);
  }

  /** @param {Options} options @returns {HTMLElement[]} */
  controls({ inputs, typedInputs, takesTurns, machines, obstacle }) {
    const boxes = inputs.map((name) => {
      const box = html("input", { type: "checkbox", ...(this.raised.has(name) && { checked: "" }) });
      box.addEventListener("change", () => {
        this.raised[box.checked ? "add" : "delete"](name);
        void this.offer();
      });
      return labelled(name, box);
    });
    boxes.push(...typedInputs.map((input) => this.valueField(input)));
    const environment = this.run && boxes.length > 0 ? [html("fieldset", {}, [html("legend", {}, ["Inputs"]), ...boxes])] : [];
    if (obstacle) return [...environment, html("p", { class: "error" }, [obstacle])];
    const select = (/** @type {string[]} */ texts) => html("select", {}, texts.map((text) => html("option", {}, [text])));
    const picks = machines.map(({ options }) => select(options.map((option) => option.text)));
    const turn = select(machines.map((machine) => machine.name));
    machines.forEach(({ options }, at) => (picks[at].selectedIndex = Math.max(0, options.findIndex((option) => !option.isIdle))));
    const matters = (/** @type {number} */ at) => takesTurns || machines.length <= MOST_LISTED_MACHINES || machines[at].options.length > 1;
    const fields = machines.flatMap(({ name }, at) => (matters(at) ? [labelled(name, picks[at])] : []));
    const take = () => this.take(picks.map((pick) => pick.selectedIndex), turn.selectedIndex);
    const stepForm = form(this.run ? "Take this step" : "Start", takesTurns ? [labelled("Whose turn", turn), ...fields] : fields, take);
    stepForm.addEventListener("change", () => this.canvas.light(this.state() ?? [], (at) => (takesTurns && at !== turn.selectedIndex ? [] : [machines[at]?.options[picks[at].selectedIndex].edge ?? ""])));
    const markTurn = () => picks.forEach((pick, at) => pick.parentElement?.toggleAttribute("hidden", takesTurns && at !== turn.selectedIndex));
    turn.addEventListener("change", markTurn);
    markTurn();
    return [...environment, stepForm];
  }

  /** @param {number[]} picks @param {number} turn */
  async take(picks, turn) {
    const { run, step } = this;
    if (this.choices.ariaBusy === "true") return;
    this.choices.ariaBusy = "true";
    const request = { state: this.state(), inputs: [...this.raised], picks, turn };
    const next = await ask("step", { ...(await this.store.document()), ...request }).finally(() => (this.choices.ariaBusy = "false"));
    this.open(run ? joined(run, step, next) : next, this.store.text, run ? step + 1 : 0);
  }

  /** @param {string[][]} inputs @param {number | null} loopTo @returns {Promise<{text: string, divergence: string | null}>} */
  async traced(inputs, loopTo) {
    return ask("trace", { ...(await this.store.document()), columns: this.run?.scene.columns.map((column) => column.changes), numbers: this.run?.scene.numbers, edges: this.run?.edges, inputs, loopTo });
  }

  /** @param {string} text @param {object} request @returns {Promise<Options>} */
  async options(text, request) {
    if (this.run && text !== this.followed) {
      const { divergence } = await this.traced(this.run.inputs.slice(0, this.step), null);
      if (divergence) throw new Error(`The model has changed, and no longer gets this far: ${divergence}.`);
    }
    return ask("options", request);
  }

  async save() {
    if (!this.run) return;
    const { scene, inputs } = this.run;
    const { text } = await this.traced(inputs, scene.loopTo);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    html("a", { href, download: `${this.store.file.replace(/^.*\/|\.(cxl|csm)$/gi, "")}-trace.json` }).click();
  }
}
