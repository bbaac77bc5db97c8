// The one place where a refusal or a question is shown.

import { button } from "../dom.js";

/** The user may still be typing when a refusal comes, and that must not wipe it out. */
const READING_MILLISECONDS = 6000;

export class Message {
  /** It shows each error that nothing has handled, until the user has gone on to something else. @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.shownAt = 0;
    addEventListener("unhandledrejection", (event) => {
      event.preventDefault();
      this.say(event.reason instanceof Error ? event.reason.message : `${event.reason}`);
    });
    const expire = (/** @type {Event} */ { target }) => {
      if (Date.now() - this.shownAt > READING_MILLISECONDS && !(target instanceof Node && root.contains(target))) root.replaceChildren();
    };
    for (const kind of ["pointerdown", "input"]) addEventListener(kind, expire, { capture: true });
    addEventListener("submit", () => root.replaceChildren(), { capture: true });
    addEventListener("keydown", (event) => event.key === "Escape" && root.replaceChildren());
  }

  /** @param {string} text @param {Record<string, () => unknown>} answers */
  say(text, answers = {}) {
    const focused = document.activeElement;
    const buttons = Object.entries({ ...answers, Close: () => {} }).map(([name, action]) => button(name, () => {
      this.root.replaceChildren();
      if (focused instanceof HTMLElement) focused.focus();
      return action();
    }));
    this.shownAt = Date.now();
    this.root.replaceChildren(text, ...buttons);
    if (buttons.length > 1) buttons[buttons.length - 1].focus();
  }
}
