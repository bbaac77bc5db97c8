// The CXL text, and its mistakes.

import { button, html } from "../dom.js";

const LINE_HEIGHT = 16;
const TYPING_MILLISECONDS = 150;

export class Editor {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store */
  constructor(root, store) {
    this.store = store;
    this.area = html("textarea", { "aria-label": "CXL", spellcheck: "false", wrap: "off" });
    this.problems = html("ul", { "aria-label": "Mistakes" });
    root.append(this.area, this.problems);
    let timer = 0;
    this.area.addEventListener("input", () => {
      store.replace(this.area.value, "text");
      clearTimeout(timer);
      timer = setTimeout(() => store.refresh().then(() => this.selectAtCursor()), TYPING_MILLISECONDS);
    });
    for (const event of ["click", "keyup"]) this.area.addEventListener(event, () => this.selectAtCursor());
    store.on("text", () => this.follow());
    store.on("view", () => this.listProblems());
    store.on("selection", () => {
      if (store.selection && !store.selection.file && document.activeElement !== this.area) this.reveal(store.selection.line);
    });
  }

  /** Replaces only what differs, so that the cursor and the scrolling stay. */
  follow() {
    const [old, text] = [this.area.value, this.store.text];
    if (old === text) return;
    const shorter = Math.min(old.length, text.length);
    let [start, end] = [0, 0];
    while (start < shorter && old[start] === text[start]) start++;
    while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
    this.area.setRangeText(text.slice(start, text.length - end), start, old.length - end);
  }

  listProblems() {
    const item = (/** @type {import("./store.js").Problem} */ { isError, message, line }) => {
      const text = `${isError ? "Error" : "Warning"}${line ? ` in line ${line}` : ""}: ${message}`;
      return html("li", {}, [button(text, () => this.goTo(line ?? 1), { class: isError ? "link error" : "link" })]);
    };
    this.problems.replaceChildren(...this.store.view.problems.map(item));
  }

  /** @param {number} line */
  reveal(line) {
    const lines = this.area.value.split("\n", line);
    const [end, top] = [lines.join("\n").length, (line - 1) * LINE_HEIGHT];
    this.area.setSelectionRange(end - (lines.at(-1)?.trimStart().length ?? 0), end);
    const isInView = top >= this.area.scrollTop && top < this.area.scrollTop + this.area.clientHeight - 2 * LINE_HEIGHT;
    if (!isInView) this.area.scrollTo(0, top - this.area.clientHeight / 2);
  }

  /** @param {number} line */
  goTo(line) {
    this.area.focus();
    this.reveal(line);
  }

  selectAtCursor() {
    const { store, area } = this;
    const line = area.value.slice(0, area.selectionStart).split("\n").length;
    const path = [];
    for (let element = store.view.root; element; ) {
      const position = element.children.findIndex(({ lines }) => lines[0] <= line && line <= lines[1]);
      if (position >= 0) path.push(position);
      element = element.children[position];
    }
    if (document.activeElement === area) store.select(path.length > 0 ? { path, line, file: null } : null);
  }
}
