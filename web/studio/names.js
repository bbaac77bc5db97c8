// The declarations of the file, with forms that add one and that rename anything.

import { button, html } from "../dom.js";
import { choice, form, labelled, offer, refill, textField } from "./forms.js";

/** @type {Record<string, [string, string][]>} */
const DECLARATIONS = { input: [], var: [["type", "0..3"]], param: [["value", "1"]] };

/** @param {import("./store.js").Store} store @returns {HTMLElement} */
function renamingForm(store) {
  const [which, name] = [choice([]), textField("", { required: "" })];
  /** @returns {Map<string, import("./texts.js").Position>} Namesakes, such as the nodes of two machines, are told apart by their lines. */
  const symbols = () => {
    const titled = store.view.symbols.map(({ kind, name: word, position }) => ({ title: `${kind} ${word}`, position })).sort((a, b) => a.title.localeCompare(b.title));
    const isShared = (/** @type {number} */ at) => [at - 1, at + 1].some((other) => titled[other]?.title === titled[at].title);
    return new Map(titled.map(({ title, position }, at) => [isShared(at) ? `${title} at ${position.line + 1}:${position.character + 1}` : title, position]));
  };
  store.on("view", () => offer(which, [...symbols().keys()]));
  return form("Rename", [labelled("Name", which), labelled("becomes", name)], async () => {
    const title = which.value;
    await store.edit(() => {
      const position = symbols().get(title);
      if (!position) throw new Error("Choose the name that is to change.");
      return { kind: "rename-at", position, name: name.value };
    });
    name.value = "";
  });
}

/** @param {import("./store.js").Store} store @returns {HTMLElement} */
export function namesPanel(store) {
  const [kind, name, list] = [choice(Object.keys(DECLARATIONS)), textField("", { required: "" }), html("div")];
  const declaring = form("Declare", [labelled("Kind", kind), labelled("Called", name)], async () => {
    store.selectPath(await store.edit({ kind: "add", path: [], tag: kind.value, values: [["name", name.value.trim()], ...DECLARATIONS[kind.value]] }));
    name.value = "";
  });
  store.on("view", () => {
    const titles = store.view.root?.children.map(({ tag, values }) => (tag !== "machine" && values.name ? `${tag} ${values.name}` : "")) ?? [];
    // A button that is replaced during a click would lose that click.
    if (list.dataset.titles === JSON.stringify(titles)) return;
    list.dataset.titles = JSON.stringify(titles);
    refill(list, titles.map((title, at) => title && button(title, () => store.selectPath([at]), { class: "link" })));
  });
  return html("div", { class: "narrow" }, [declaring, renamingForm(store), list]);
}
