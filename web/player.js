// Steps through a run, on the diagrams of its machines and in two charts.

import { CHARACTER_WIDTH, button, html, light } from "./dom.js";
import { containersOf, countUpTo, eventfulSteps, foldAfter, highlightAt, mostDigits, movesAt, unfoldedSteps, worthShowing } from "./scene.js";
import { sequenceChart } from "./sequence.js";
import { timingDiagram } from "./timing.js";
import { Viewport } from "./viewport.js";

const MOST_COLUMNS_AT_FIRST = 10;
const MOST_SIGNALS_AT_FIRST = 16;
const STEP_WIDTH = 72;
const MOST_STAGE_HEIGHT = 0.8;

export class Player {
  /**
   * @param {HTMLElement} root @param {import("./scene.js").Scene} scene @param {Element[]} diagrams
   * @param {(step: number) => void} onStep
   */
  constructor(root, scene, diagrams, onStep = () => {}) {
    this.onStep = onStep;
    this.hasInputs = scene.moves.some((move) => move.heard.some(([by]) => by === null));
    this.scene = scene;
    this.diagrams = diagrams;
    this.containers = containersOf(scene);
    const ends = scene.moves.flatMap(({ messages = [] }) => messages.flatMap(([from, to]) => [from, to]));
    const messaging = [...new Set(ends)].flatMap((end) => (typeof end === "number" ? [scene.columns[end]] : []));
    this.shown = new Set([
      ...messaging.slice(0, MOST_COLUMNS_AT_FIRST),
      ...worthShowing(scene.columns, MOST_COLUMNS_AT_FIRST),
      ...worthShowing(scene.signals, MOST_SIGNALS_AT_FIRST),
    ]);
    this.step = 0;
    this.steps = [0];
    this.slider = html("input", { type: "range", min: 0, value: 0, "aria-label": "Step" });
    this.folding = html("input", { type: "checkbox" });
    this.status = html("output");
    this.figures = html("div", { class: "figures" });
    this.viewport = new Viewport(this.figures, MOST_STAGE_HEIGHT);
    this.timing = html("div");
    this.sequence = html("div");
    this.slider.addEventListener("input", () => this.goTo(this.slider.valueAsNumber));
    this.folding.addEventListener("change", () => this.arrange());
    const controls = [
      button("Back", () => this.goTo(this.place() - 1)),
      button("Next", () => this.next()),
      this.slider,
      this.status,
      html("label", {}, [this.folding, " Fold steps that change nothing shown"]),
    ];
    const charts = html("div", { class: "charts" }, scene.machines > 0 ? [this.timing, this.sequence] : [this.timing]);
    const stage = html("div", { class: "stage" }, [this.viewport.element, charts]);
    root.replaceChildren(html("div", { class: "controls repeats" }, controls), this.chooser(), stage);
    this.arrange();
    let width = charts.clientWidth;
    new ResizeObserver(() => requestAnimationFrame(() => {
      if (charts.clientWidth === width || charts.clientWidth === 0) return;
      width = charts.clientWidth;
      this.drawCharts();
    })).observe(charts);
  }

  /** @returns {HTMLElement} */
  chooser() {
    const group = (/** @type {string} */ title, /** @type {import("./scene.js").Waveform[]} */ waveforms) => {
      const boxes = waveforms.map((waveform) => html("input", { type: "checkbox", ...(this.shown.has(waveform) && { checked: "" }) }));
      const apply = () => {
        waveforms.forEach((waveform, at) => (boxes[at].checked ? this.shown.add(waveform) : this.shown.delete(waveform)));
        this.arrange();
      };
      const hideAll = button("Hide all", () => {
        for (const box of boxes) box.checked = false;
        apply();
      });
      const labels = waveforms.map((waveform, at) => html("label", {}, [boxes[at], waveform.name]));
      const fields = html("fieldset", {}, [html("legend", {}, [title]), hideAll, ...labels]);
      fields.addEventListener("change", apply);
      return fields;
    };
    const groups = [group("Machines and variables", this.scene.columns), group("Signals", this.scene.signals)];
    const hidden = this.scene.columns.length + this.scene.signals.length - this.shown.size;
    const title = `Choose what to show${hidden > 0 ? ` (${hidden} hidden at first)` : ""}`;
    return html("details", {}, [html("summary", {}, [title]), ...groups]);
  }

  /** @returns {number} */
  place() {
    return countUpTo(this.steps, (step) => step, this.step) - 1;
  }

  /** @param {number} step */
  show(step) {
    this.step = step;
    this.goTo(this.place());
  }

  next() {
    const { loopTo, states } = this.scene;
    this.goTo(this.step === states - 1 && loopTo !== null ? this.steps.indexOf(loopTo) : this.place() + 1);
  }

  /** Follows a change in what is shown. */
  arrange() {
    const { scene, shown } = this;
    this.steps = this.folding.checked ? eventfulSteps(scene, shown) : unfoldedSteps(scene);
    this.slider.max = String(this.steps.length - 1);
    const drawn = this.diagrams.filter((_, machine) => machine < scene.machines && shown.has(scene.columns[machine]));
    this.figures.replaceChildren(...drawn.map((figure) => figure.cloneNode(true)));
    this.viewport.element.hidden = drawn.length === 0;
    this.viewport.fit();
    this.goTo(this.place());
  }

  /** @param {number} wanted A place in `steps`. */
  goTo(wanted) {
    const { scene, steps } = this;
    const place = Math.max(0, Math.min(wanted, steps.length - 1));
    const step = (this.step = steps[place]);
    this.slider.valueAsNumber = place;
    const time = step < scene.times.length ? `, at time ${Number(scene.times[step].toPrecision(7))}` : "";
    const loop = step === scene.states - 1 && scene.loopTo !== null ? `, then back to ${scene.numbers[scene.loopTo]}` : "";
    const fold = foldAfter(scene, step);
    const named = movesAt(scene, step).flatMap(({ machine, name }) => (name === undefined ? [] : [`${scene.columns[machine].name}.${name}`]));
    const takes = named.length > 0 ? `, takes ${named.join(", ")}` : "";
    this.status.value = `Step ${scene.numbers[step]} of ${scene.numbers[scene.states - 1]}${time}${takes}${loop}${fold ? `, then ${fold.text}` : ""}`;
    this.light();
    this.drawCharts();
    this.onStep(step);
  }

  drawCharts() {
    const [{ scene, shown, steps, step }, place] = [this, this.place()];
    const width = Math.max(280, this.timing.clientWidth);
    const room = Math.floor((width - 80) / Math.max(STEP_WIDTH, (mostDigits(scene) + 3) * CHARACTER_WIDTH));
    const first = Math.max(0, Math.min(place - (room >> 1), steps.length - room));
    const view = { scene, shown, step, nearby: steps.slice(first, first + room), width };
    this.timing.replaceChildren(timingDiagram(view));
    this.sequence.replaceChildren(sequenceChart({ ...view, width: this.sequence.clientWidth }, this.hasInputs, this.containers));
  }

  light() {
    const { nodes, edges } = highlightAt(this.scene, this.step);
    for (const figure of this.figures.children) {
      const machine = Number(figure.getAttribute("data-machine"));
      light(figure, nodes[machine], edges[machine]);
    }
  }
}
