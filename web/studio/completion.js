// The list of words that may be written at the cursor.

import { html } from "../dom.js";
import { ask } from "./api.js";
import { LINE_HEIGHT } from "./backdrop.js";
import { positionAt } from "./texts.js";

/** @typedef {{label: string, text: string, detail: string | null}} Item */

const MOST_ITEMS = 50;
const WORD_AT_END = /[\p{L}\p{N}_]*$/u;
const LONGEST_WORD = 200;

export class Completion {
  /** @param {import("./backdrop.js").Backdrop} backdrop @param {import("./store.js").Store} store @param {(text: string, start: number) => void} write */
  constructor(backdrop, store, write) {
    this.backdrop = backdrop;
    this.area = backdrop.area;
    this.store = store;
    this.write = write;
    /** @type {{start: number, items: Item[]} | null} The word that is being completed. */
    this.word = null;
    /** @type {Item[]} */
    this.shown = [];
    /** Until the user picks an item or asks for the list, Enter still starts a new line. */
    this.picked = -1;
    this.element = html("div", { class: "completions", role: "listbox", "aria-label": "Completions", hidden: "" });
    this.element.addEventListener("mousedown", (event) => event.preventDefault());
    for (const kind of ["blur", "pointerdown", "wheel"]) this.area.addEventListener(kind, () => this.close());
  }

  close() {
    [this.word, this.shown, this.element.hidden] = [null, [], true];
  }

  /** @returns {string} */
  begun() {
    const { value, selectionStart } = this.area;
    return WORD_AT_END.exec(value.slice(Math.max(0, selectionStart - LONGEST_WORD), selectionStart))?.[0] ?? "";
  }

  /** The server is asked once for each word. @param {boolean} isAskedFor */
  async offer(isAskedFor) {
    const start = this.area.selectionStart - this.begun().length;
    this.picked = isAskedFor ? 0 : -1;
    if (this.word?.start !== start) {
      this.close();
      const word = (this.word = { start, items: [] });
      const asked = ask("complete", { ...this.store.texts(), position: positionAt(this.area.value, this.area.selectionStart) });
      word.items = await (isAskedFor ? asked : asked.catch(() => []));
    }
    this.draw();
  }

  /** @param {Event} event */
  afterInput(event) {
    const typed = event instanceof InputEvent && event.inputType === "insertText" ? (event.data ?? "") : "";
    if (/^[\p{L}_.<]$/u.test(typed) || (this.word && this.begun() !== "")) void this.offer(false);
    else this.close();
  }

  draw() {
    const { word, area, element } = this;
    if (!word) return;
    const begun = this.begun();
    const fitting = word.items.filter(({ label }) => label.toLowerCase().startsWith(begun.toLowerCase()) && label !== begun);
    this.shown = fitting.slice(0, MOST_ITEMS);
    element.hidden = fitting.length === 0;
    element.replaceChildren(...this.shown.map((item, at) => {
      const parts = [item.label, html("span", { class: "faint" }, [` ${item.detail ?? ""}`])];
      const option = html("div", { role: "option", "aria-label": item.label, "aria-selected": `${at === this.picked}` }, parts);
      option.addEventListener("click", () => this.accept(item));
      return option;
    }));
    const top = positionAt(area.value, word.start).line * LINE_HEIGHT - area.scrollTop;
    element.style.left = "0";
    element.style.left = `${Math.max(0, Math.min(this.backdrop.widthBefore(word.start) - area.scrollLeft, area.clientWidth - element.offsetWidth))}px`;
    element.style.top = `${top < area.clientHeight / 2 ? top + LINE_HEIGHT : top - element.offsetHeight}px`;
    element.children[this.picked]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Item} item */
  accept({ text }) {
    if (this.word) this.write(text, this.word.start);
    this.close();
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was meant for the list. */
  takes({ key, ctrlKey, metaKey }) {
    const count = this.shown.length;
    if (key === " " && ctrlKey) void this.offer(true);
    else if (count > 0 && (key === "Tab" || (key === "Enter" && this.picked >= 0))) this.accept(this.shown[Math.max(0, this.picked)]);
    else if (count > 0 && ["ArrowDown", "ArrowUp"].includes(key)) {
      this.picked = key === "ArrowDown" ? (this.picked + 1) % count : (Math.max(0, this.picked) + count - 1) % count;
      this.draw();
    } else {
      if (key.length > 1 ? !["Backspace", "Shift"].includes(key) : ctrlKey || metaKey) this.close();
      return false;
    }
    return true;
  }
}
