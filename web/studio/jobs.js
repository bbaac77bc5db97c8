// The tabs that do what a command does, and show the sections of its report.

import { html } from "../dom.js";
import { Player } from "../player.js";
import { highlightAt } from "../scene.js";
import { Viewport } from "../viewport.js";
import { ask } from "./api.js";
import { checkbox, choice, completing, labelled, namesIn, offer, question, textField } from "./forms.js";
import { Result } from "./results.js";

/** @typedef {import("./store.js").Store} Store */
/**
 * @typedef {object} Job
 * @property {string} route
 * @property {string} verb
 * @property {HTMLElement[]} fields
 * @property {() => object | Promise<object>} request
 * @property {() => string} [otherFile] A file on disk that the result depends on too.
 */

const SAVED_VERSION = "this file as it is saved";

/** A run of the model that is drawn plays on that drawing, and any other brings its own. @param {Result} result @param {boolean} isOfDrawing */
function startPlayers(result, isOfDrawing) {
  for (const root of result.body.querySelectorAll("div.player")) {
    const [details, scene] = [root.closest("details"), JSON.parse(root.textContent ?? "")];
    const diagrams = isOfDrawing ? [] : [...(root.closest("article")?.querySelectorAll(".model figure") ?? [])];
    const light = (/** @type {number} */ step) => isOfDrawing && result.light(highlightAt(scene, step));
    details?.addEventListener("toggle", () => (details.open && root instanceof HTMLElement ? new Player(root, scene, diagrams, light) : result.light(null)));
    // The table beside it is for readers without scripts.
    root.nextElementSibling?.remove();
  }
  for (const drawings of result.body.querySelectorAll("div.model")) {
    drawings.closest("details")?.removeAttribute("open");
    if (isOfDrawing) drawings.closest("details")?.remove();
    else if (drawings instanceof HTMLElement) new Viewport(drawings, Infinity);
  }
}

/** @param {HTMLElement} root @param {Store} store @param {Job} job @returns {{result: Result}} */
export function jobPanel(root, store, { route, verb, fields, request, otherFile }) {
  const result = new Result(store);
  const fingerprintOf = async (/** @type {string} */ file) => (await ask("view", { file, ...(await ask("open", { file })) })).fingerprint;
  let other = { file: "", fingerprint: "" };
  const checkOther = async () => {
    if (!other.file || !result.snapshot) return;
    result.isOutdated = (await fingerprintOf(other.file).catch(() => "")) !== other.fingerprint;
    result.mark();
  };
  store.on("saved", checkOther);
  addEventListener("focus", checkOther);
  root.append(question(verb, fields, async () => {
    const file = otherFile?.() ?? "";
    const fingerprint = file && (await fingerprintOf(file));
    const [snapshot, reply] = await result.ask(route, await request());
    other = { file, fingerprint };
    result.show(snapshot, []);
    // The server has escaped all text in it.
    result.body.insertAdjacentHTML("beforeend", reply.html);
    startPlayers(result, reply.isOfDrawing);
  }), result.element);
  return { result };
}

/** A field for each parameter of the model. @param {Store} store @returns {[HTMLElement, () => Record<string, string>]} */
function parameterFields(store) {
  const element = html("span", { class: "row" });
  /** @type {Map<string, HTMLInputElement>} */
  let fields = new Map();
  store.on("file", () => (fields.clear(), element.replaceChildren()));
  store.on("view", () => {
    const { parameters } = store.view;
    if (!parameters) return;
    const hasSameNames = `${parameters.map(([name]) => name)}` === `${[...fields.keys()]}`;
    fields = new Map(parameters.map(([name, value]) => [name, Object.assign(fields.get(name) ?? textField("", { title: "A value, a list as in 1,2,4 or a range as in 2..8" }), { placeholder: value })]));
    if (!hasSameNames) element.replaceChildren(...[...fields].map(([name, field]) => labelled(name, field)));
  });
  return [element, () => Object.fromEntries([...fields].filter(([, { value }]) => value.trim()).map(([name, { value }]) => [name, value]))];
}

/** @param {number} min @param {number | "any"} step @param {string} placeholder @returns {HTMLInputElement} */
const numberField = (min, step, placeholder) => html("input", { type: "number", min, max: Number.MAX_SAFE_INTEGER, step, placeholder });

/** @param {HTMLInputElement} field @returns {number | undefined} */
const numberIn = (field) => (field.value === "" ? undefined : field.valueAsNumber);

/** Unlike `File.text`, a `FileReader` reads UTF-16 too. @param {File} file @returns {Promise<string>} */
function textOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(`${reader.result}`));
    reader.addEventListener("error", () => reject(new Error(`${file.name} cannot be read. If it has changed, choose it again.`)));
    reader.readAsText(file);
  });
}

/** @type {Record<string, (store: Store) => Job>} By the name of the tab. */
export const JOBS = {
  Analyze(store) {
    const [[element, parameters], signals] = [parameterFields(store), textField("", { placeholder: "none" })];
    const fields = [element, completing("Compare the signals", signals, () => store.view.names)];
    return { route: "analyze", verb: "Analyze", fields, request: () => ({ parameters: parameters(), signals: namesIn(signals) }) };
  },

  Simulate(store) {
    const [element, parameters] = parameterFields(store);
    const settings = Object.entries({ runs: numberField(1, 1, "as written"), until: numberField(0, "any", "as written"), warmup: numberField(0, "any", "as written"), seed: numberField(0, 1, "as written") });
    const request = () => ({ parameters: parameters(), ...Object.fromEntries(settings.map(([name, field]) => [name, numberIn(field)])) });
    return { route: "simulate", verb: "Simulate", fields: [element, ...settings.map(([name, field]) => labelled(name, field))], request };
  },

  Solve(store) {
    const [[element, parameters], free] = [parameterFields(store), textField("", { placeholder: "nothing", title: "inputs, schedule, or the names of machines" })];
    return { route: "solve", verb: "Solve", fields: [element, labelled("Leave to an adversary", free)], request: () => ({ parameters: parameters(), free: namesIn(free) }) };
  },

  Compare(store) {
    const [old, keep, refines, stutters] = [choice([SAVED_VERSION]), textField("", { placeholder: "all that both have" }), checkbox(), checkbox()];
    store.on("file", async () => offer(old, [SAVED_VERSION, ...(await ask("files")).files.filter((/** @type {string} */ file) => file !== store.file)]));
    const fields = [labelled("Compare with", old), completing("in the signals", keep, () => store.view.names), labelled("Only that it refines", refines), labelled("Ignore stuttering", stutters)];
    const request = () => ({ old: old.selectedIndex > 0 ? old.value : null, keep: namesIn(keep), refines: refines.checked, stutters: stutters.checked });
    return { route: "compare", verb: "Compare", fields, request, otherFile: () => (old.selectedIndex > 0 ? old.value : store.file) };
  },

  Log() {
    const [log, tolerance] = [html("input", { type: "file", accept: ".csv,.tsv,.jsonl,.ndjson,.json,.vcd", required: "" }), numberField(0, 1, "0")];
    const [period, columns] = [textField("", { placeholder: "1ms" }), textField("", { placeholder: "D0=motor, …" })];
    const request = async () => {
      const [file] = log.files ?? [];
      const renames = columns.value.split(",").filter((pair) => pair.trim()).map((pair) => pair.split(/=(?=[^=]*$)/).map((name) => name.trim()));
      if (renames.some((pair) => pair.length !== 2)) throw new Error("Give each column its name in the model, as in `Channel 0=motor`.");
      return { log: [file.name, await textOf(file)], period: period.value.trim() || null, tolerance: numberIn(tolerance), columns: renames };
    };
    const fields = [labelled("Log", log), labelled("Time of a step", period), labelled("Tolerance", tolerance), labelled("Columns", columns)];
    return { route: "conform", verb: "Play the log", fields, request };
  },
};
