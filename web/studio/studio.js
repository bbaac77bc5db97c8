// Puts the page together: the bar, the tabs, and what leads from one panel to another.

import { button, html } from "../dom.js";
import { ask } from "./api.js";
import { Canvas } from "./canvas.js";
import { Checks } from "./checks.js";
import { Editor } from "./editor.js";
import { choice, form, labelled, offer, textField } from "./forms.js";
import { Game } from "./game.js";
import { Inspector } from "./inspector.js";
import { productPanel } from "./product.js";
import { Runs } from "./runs.js";
import { Store } from "./store.js";
import { Why } from "./why.js";

const EMPTY_PROJECT = '<cxl version="1">\n</cxl>\n';
const TABS = ["Edit", "Check", "Step", "Why", "Game", "Product"];

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const store = new Store();
const tabs = TABS.map((name) => button(name, () => turnTo(name), { role: "tab" }));
const panels = Object.fromEntries(TABS.map((name) => [name, html("div", { role: "tabpanel", "aria-label": name })]));
const needingAProject = [part("drawing"), part("source"), ...Object.values(panels)];

/** @param {string} name */
function turnTo(name) {
  document.body.dataset.tab = name;
  TABS.forEach((tab, at) => {
    tabs[at].ariaSelected = `${tab === name}`;
    panels[tab].hidden = tab !== name;
  });
  if (name === "Step" && runs.run) runs.arrive(runs.step);
  else if (name === "Edit") canvas.light([]);
}

/** @param {string} message @param {Record<string, () => unknown>} answers */
function say(message, answers = {}) {
  const focused = document.activeElement;
  const buttons = Object.entries({ ...answers, Close: () => {} }).map(([name, action]) => button(name, () => {
    part("message").replaceChildren();
    if (focused instanceof HTMLElement) focused.focus();
    return action();
  }));
  part("message").replaceChildren(message, ...buttons);
  if (buttons.length > 1) buttons[buttons.length - 1].focus();
}

/** @param {string | null} version */
async function save(version) {
  inspector.flush();
  const reply = await store.save(version);
  if (reply.isSaved) return;
  say(`${store.file} has changed on disk, so it was not saved.`, { "Overwrite it": () => save(reply.version), "Load it and lose my changes": () => open(store.file) });
}

/** @param {string} file */
async function open(file) {
  await store.open(file);
  runs.clear();
  offer(files, (await ask("files")).files);
  files.value = file;
  for (const panel of needingAProject) panel.inert = false;
}

/** @param {() => unknown} leave */
function onceSaved(leave) {
  if (store.text === store.saved) return void leave();
  files.value = store.file;
  say(`${store.file} has changes that are not saved.`, { "Lose them": leave });
}

/** @param {string} name */
async function create(name) {
  const file = /\.(cxl|csm)$/i.test(name) ? name : `${name}.cxl`;
  if (!(await ask("save", { file, text: /\.csm$/i.test(file) ? "" : EMPTY_PROJECT, version: null })).isSaved) throw new Error(`There is already a ${file}.`);
  await open(file);
}

const editor = new Editor(part("source"), store);
const inspector = new Inspector(panels.Edit, store, (line) => {
  if (!showsText.checked) showsText.click();
  editor.goTo(line);
}, () => canvas.focus());
const canvas = new Canvas(part("drawing"), store, (focus) => {
  turnTo("Edit");
  if (focus) inspector.focus();
});
const runs = new Runs(panels.Step, store, canvas);
const why = new Why(panels.Why, store, canvas, runs);
const game = new Game(panels.Game, store, canvas);
productPanel(panels.Product, store);
new Checks(panels.Check, store, {
  run: (run, text) => {
    turnTo("Step");
    runs.open(run, text);
    runs.stage.querySelector("input")?.focus();
  },
  why: (name) => (turnTo("Why"), why.property.focus(), why.open(name)),
  play: (name) => (turnTo("Game"), game.open(name)),
});

const [files, newName, status] = [choice([]), textField("", { required: "" }), html("output", { class: "faint" })];
const [undo, redo] = [button("Undo", () => store.undoOrRedo(0)), button("Redo", () => store.undoOrRedo(1))];
const creating = form("Create", [labelled("New project", newName)], () => onceSaved(() => create(newName.value.trim()).then(() => (newName.value = ""))));
files.addEventListener("change", () => {
  const file = files.value;
  onceSaved(() => open(file));
});
const showsText = html("input", { type: "checkbox", checked: "" });
showsText.addEventListener("change", () => document.body.classList.toggle("without-text", !showsText.checked));
part("bar").append(labelled("Project", files), button("Save", () => save(store.version)), undo, redo, labelled("Show the text", showsText), status, creating);
part("tabs").append(...tabs);
part("dock").append(...Object.values(panels));
turnTo("Edit");

for (const change of /** @type {const} */ (["text", "saved"])) {
  store.on(change, () => {
    status.value = store.text === store.saved ? "saved" : "not saved";
    [undo.disabled, redo.disabled] = store.history.map((texts) => texts.length === 0);
    document.title = `${store.file} – csmv studio`;
  });
}
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  say(event.reason instanceof Error ? event.reason.message : `${event.reason}`);
});
store.on("text", () => part("message").replaceChildren());
addEventListener("submit", () => part("message").replaceChildren(), { capture: true });
addEventListener("beforeunload", (event) => store.text !== store.saved && event.preventDefault());
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") return part("message").replaceChildren();
  if (!(event.ctrlKey || event.metaKey) || !store.file) return;
  // A one-line field keeps the browser's undo.
  const isUndoOrRedo = ["z", "y"].includes(key) && !(event.target instanceof HTMLInputElement && event.target.type === "text");
  if (key === "s") void save(store.version);
  else if (isUndoOrRedo) void store.undoOrRedo(key === "y" || event.shiftKey ? 1 : 0);
  else return;
  event.preventDefault();
});

for (const panel of needingAProject) panel.inert = true;
void ask("files").then(({ files: all, first }) => {
  offer(files, all);
  if (first) return open(first);
  [status.value, undo.disabled, redo.disabled] = ["This folder has no project yet; create one.", true, true];
  newName.focus();
});
