// The text of the open file, with its mistakes, completion, go to definition and rename.

import { button, html } from "../dom.js";
import { ask } from "./api.js";
import { Backdrop, LINE_HEIGHT } from "./backdrop.js";
import { Completion } from "./completion.js";
import { form, labelled, textField } from "./forms.js";
import { positionAt, spliceBetween } from "./texts.js";

/** @typedef {import("./texts.js").Position} Position */

const TYPING_MILLISECONDS = 150;

export class Editor {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store */
  constructor(root, store) {
    this.store = store;
    /** The text that the backdrop's marks belong to. */
    this.shown = "";
    this.timer = 0;
    const area = (this.area = html("textarea", { "aria-label": "CXL", spellcheck: "false", autocomplete: "off", wrap: "off" }));
    this.backdrop = new Backdrop(area);
    this.completion = new Completion(this.backdrop, store, (text, start) => this.write(text, start));
    this.problems = html("ul", { "aria-label": "Mistakes" });
    this.newName = textField("", { required: "" });
    this.renaming = form("Rename it", [labelled("New name", this.newName)], () => this.rename());
    this.oldName = this.renaming.insertAdjacentElement("afterbegin", html("code"));
    this.renaming.hidden = true;
    this.renaming.addEventListener("keydown", (event) => event.key === "Escape" && area.focus());
    const tools = [button("Go to definition", () => this.goToDefinition(), { title: "F12 or Ctrl-click" }), button("Rename…", () => this.startRename(), { title: "F2" }), this.renaming];
    const pane = html("div", { class: "pane" }, [this.backdrop.element, area, this.completion.element]);
    root.append(html("div", { class: "row" }, tools), html("div", { class: "editor" }, [this.backdrop.gutter, pane]), this.problems);
    area.addEventListener("focus", () => (this.renaming.hidden = true));
    area.addEventListener("input", (event) => {
      this.typed();
      this.completion.afterInput(event);
    });
    area.addEventListener("keydown", (event) => this.key(event));
    area.addEventListener("keyup", () => this.selectAtCursor());
    area.addEventListener("click", (event) => {
      store.history.endTyping();
      return event.ctrlKey || event.metaKey ? this.goToDefinition() : this.selectAtCursor();
    });
    store.on("text", () => this.follow());
    store.on("file", () => {
      area.setSelectionRange(0, 0);
      area.scrollTo(0, 0);
      this.showView();
    });
    store.on("view", () => this.showView());
    store.on("selection", () => {
      if (store.selection && !store.selection.file && document.activeElement !== area) this.reveal({ line: store.selection.line - 1, character: 0 });
    });
  }

  typed() {
    const { store } = this;
    store.replace([[store.file, this.area.value]], "text");
    clearTimeout(this.timer);
    this.timer = setTimeout(() => store.refresh().then(() => this.selectAtCursor()), TYPING_MILLISECONDS);
  }

  /** Replaces the text from `start` to the cursor. @param {string} text @param {number} start */
  write(text, start) {
    this.area.setRangeText(text, start, this.area.selectionEnd, "end");
    this.typed();
    this.reveal(this.cursor());
  }

  /** Replaces only what differs, so that the scrolling stays. After an undo the cursor goes to the change. */
  follow() {
    const { area } = this;
    const { text } = this.store;
    const splice = spliceBetween(this.shown, text);
    const isTyped = area.value === text;
    if (!isTyped) area.setRangeText(splice.inserted, splice.start, splice.start + splice.removed.length, "end");
    [this.shown, this.renaming.hidden] = [text, true];
    this.backdrop.shift(splice);
    if (!isTyped && document.activeElement === area) this.reveal(this.cursor());
  }

  showView() {
    const height = this.area.clientHeight;
    const item = (/** @type {import("./store.js").Problem} */ { isError, message, line, file, range }) => {
      const text = `${isError ? "Error" : "Warning"}${line ? ` in line ${line}` : ""}: ${message}`;
      return html("li", {}, [button(text, () => range && this.goTo(file ?? null, range.start), { class: isError ? "link error" : "link" })]);
    };
    this.problems.replaceChildren(...this.store.view.problems.map(item));
    this.backdrop.mark(this.store.view);
    // A list of mistakes that has grown may hide the line that is being typed.
    if (this.area.clientHeight < height && document.activeElement === this.area) this.reveal(this.cursor());
  }

  /** @returns {Position} */
  cursor() {
    return positionAt(this.area.value, this.area.selectionStart);
  }

  /** @param {Position} position */
  reveal(position) {
    const [{ area }, top, left] = [this, position.line * LINE_HEIGHT, this.backdrop.widthBefore(this.backdrop.offsetOf(position))];
    if (top < area.scrollTop || top + LINE_HEIGHT > area.scrollTop + area.clientHeight) area.scrollTop = top - area.clientHeight / 2;
    if (left < area.scrollLeft || left + LINE_HEIGHT > area.scrollLeft + area.clientWidth) area.scrollLeft = left - area.clientWidth / 2;
  }

  /** @param {string | null} file `null` for the open one. @param {Position} position */
  async goTo(file, position) {
    if (file && file !== this.store.file) await this.store.open(file);
    const offset = this.backdrop.offsetOf(position);
    this.area.setSelectionRange(offset, offset);
    this.area.focus();
    this.reveal(position);
    this.selectAtCursor();
  }

  async goToDefinition() {
    const { file, library, position, description } = await ask("definition", { ...this.store.texts(), position: this.cursor() });
    if (!file) throw new Error(`It is defined in line ${position.line + 1} of the library's ${library}: ${description}`);
    await this.goTo(file, position);
  }

  /** The form closes when the text changes, so the cursor is still on this name when it is submitted. */
  async startRename() {
    const { name } = await ask("definition", { ...this.store.texts(), position: this.cursor() });
    this.oldName?.replaceChildren(name);
    this.renaming.hidden = false;
    this.newName.value = "";
    this.newName.focus();
  }

  async rename() {
    const { area } = this;
    const offset = area.selectionStart;
    await this.store.edit(() => ({ kind: "rename-at", position: this.cursor(), name: this.newName.value }));
    area.setSelectionRange(offset, offset);
    area.focus();
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.isComposing) return;
    if (this.completion.takes(event)) return event.preventDefault();
    if (/^(Arrow|Page|Home|End)/.test(event.key)) this.store.history.endTyping();
    const { value, selectionStart } = this.area;
    if (event.key === "F12") void this.goToDefinition();
    else if (event.key === "F2") void this.startRename();
    else if (event.key === "Enter") this.write(`\n${/^[ \t]*/.exec(value.slice(selectionStart - this.cursor().character, selectionStart))?.[0]}`, selectionStart);
    else return;
    event.preventDefault();
  }

  selectAtCursor() {
    const { store } = this;
    if (document.activeElement !== this.area || !store.isViewed) return;
    const [line, path] = [this.cursor().line + 1, /** @type {number[]} */ ([])];
    for (let element = store.view.root; element; ) {
      const position = element.children.findIndex(({ lines }) => lines[0] <= line && line <= lines[1]);
      if (position >= 0) path.push(position);
      element = element.children[position];
    }
    store.select(path.length > 0 ? { path, line, file: null } : null);
  }
}
