// Puts the page together: the tabs, what is lit, and what leads from one panel to another.

import { ARROW_KEYS, button, drag, html } from "../dom.js";
import { Canvas } from "./canvas.js";
import { Checks } from "./checks.js";
import { Editor } from "./editor.js";
import { ignoreSecondClicks } from "./forms.js";
import { Game } from "./game.js";
import { Gestures } from "./gestures.js";
import { Inspector } from "./inspector.js";
import { JOBS, jobPanel } from "./jobs.js";
import { Message } from "./message.js";
import { namesPanel } from "./names.js";
import { productPanel } from "./product.js";
import { Runs } from "./runs.js";
import { Store } from "./store.js";
import { Toolbar } from "./toolbar.js";
import { Why } from "./why.js";

const TABS = ["Edit", "Check", "Step", "Why", "Game", "Product", ...Object.keys(JOBS)];
const RESIZE_STEP = 40;

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const store = new Store();
const tabs = TABS.map((name) => button(name, () => turnTo(name), { role: "tab" }));
const panels = Object.fromEntries(TABS.map((name) => [name, html("div", { role: "tabpanel", "aria-label": name })]));

/** Only the tab that is in view lights the drawing. */
function relight() {
  canvas.light(withResults[document.body.dataset.tab ?? ""]?.result.highlight() ?? null);
}

/** @param {string} name */
function turnTo(name) {
  document.body.dataset.tab = name;
  TABS.forEach((tab, at) => {
    tabs[at].ariaSelected = `${tab === name}`;
    panels[tab].hidden = tab !== name;
  });
  panels[name].dispatchEvent(new Event("shown"));
  relight();
}

/** @param {boolean} focus */
function inspect(focus) {
  turnTo("Edit");
  if (focus) inspector.focus();
}

/** @param {HTMLElement} separator @param {"source" | "dock"} sized The part after it, which has a CSS variable of its name. */
function resizeBy(separator, sized) {
  const resizer = () => {
    const { offsetWidth, offsetHeight } = part(sized);
    return (/** @type {number} */ dx, /** @type {number} */ dy) => document.body.style.setProperty(`--${sized}`, `${sized === "dock" ? offsetHeight - dy : offsetWidth - dx}px`);
  };
  separator.addEventListener("pointerdown", (down) => {
    down.preventDefault();
    drag(down, resizer());
  });
  separator.addEventListener("keydown", ({ key }) => ARROW_KEYS[key] && resizer()(ARROW_KEYS[key][0] * RESIZE_STEP, ARROW_KEYS[key][1] * RESIZE_STEP));
}

const editor = new Editor(part("source"), store);
const canvas = new Canvas(part("drawing"), store, () => inspect(false));
const inspector = new Inspector(store, ({ file, line }) => {
  if (!toolbar.showsText.checked) toolbar.showsText.click();
  return editor.goTo(file, { line: line - 1, character: 0 });
}, () => canvas.focus());
const toolbar = new Toolbar(part("bar"), store, inspector.fields, new Message(part("message")));
const runs = new Runs(panels.Step, store);
const why = new Why(panels.Why, store, runs);
const game = new Game(panels.Game, store);
/** @type {Record<string, {result: import("./results.js").Result}>} */
const withResults = {
  Check: new Checks(panels.Check, store, {
    run: (run, snapshot) => {
      runs.clear();
      turnTo("Step");
      runs.open(run, snapshot);
      runs.stage.querySelector("input")?.focus();
    },
    why: (name, holds) => {
      turnTo("Why");
      why.property.focus();
      why.value.value = `${holds}`;
      return why.open(name);
    },
    play: (name) => (turnTo("Game"), game.open(name)),
  }),
  Step: runs,
  Why: why,
  Game: game,
  Product: productPanel(panels.Product, store),
  ...Object.fromEntries(Object.entries(JOBS).map(([name, job]) => [name, jobPanel(panels[name], store, job(store))])),
};

new Gestures(canvas, inspect);
ignoreSecondClicks();
resizeBy(part("beside"), "source");
resizeBy(part("below"), "dock");
panels.Edit.append(html("div", { class: "columns" }, [inspector.element, namesPanel(store)]));
part("tabs").append(...tabs);
part("dock").append(...Object.values(panels));
part("dock").addEventListener("highlight", relight);
for (const change of /** @type {const} */ (["text", "view"])) store.on(change, relight);
turnTo("Edit");

const needingAFile = [part("drawing"), part("source"), ...Object.values(panels)];
for (const panel of needingAFile) panel.inert = true;
store.on("file", () => needingAFile.forEach((panel) => (panel.inert = false)));
void toolbar.start();
