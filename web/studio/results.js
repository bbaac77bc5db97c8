// What a tab has found out about one version of one file. It is marked stale when that changes, and dropped with the file.

import { html } from "../dom.js";
import { Asker } from "./api.js";

/** @typedef {import("./store.js").Snapshot} Snapshot */

export class Result {
  /** @param {import("./store.js").Store} store @param {Asker} asker */
  constructor(store, asker = new Asker()) {
    this.store = store;
    this.asker = asker;
    /** @type {Snapshot | null} */
    this.snapshot = null;
    /** @type {import("../scene.js").Highlight | null} */
    this.lit = null;
    /** Whether something else than the model has changed that it depends on. */
    this.isOutdated = false;
    this.body = html("div");
    this.note = html("p", { class: "badge unsure", hidden: "" }, ["Stale: a model has changed since."]);
    this.element = html("div", { class: "result" }, [asker.element, this.note, this.body]);
    store.on("file", () => this.clear());
    for (const change of /** @type {const} */ (["text", "view"])) store.on(change, () => this.mark());
  }

  /** @returns {boolean} */
  get isCurrent() {
    return !this.isOutdated && this.store.isCurrent(this.snapshot);
  }

  /** @returns {import("../scene.js").Highlight | null} What may be lit on the drawing. */
  highlight() {
    return this.isCurrent ? this.lit : null;
  }

  /** @param {import("../scene.js").Highlight | null} highlight */
  light(highlight) {
    this.lit = highlight;
    this.element.dispatchEvent(new Event("highlight", { bubbles: true }));
  }

  mark() {
    const isStale = this.snapshot !== null && !this.isCurrent;
    this.element.classList.toggle("stale", isStale);
    [this.note.hidden, this.body.inert] = [!isStale, isStale];
  }

  clear() {
    this.asker.abandon();
    this.show(null, []);
  }

  /** @param {Snapshot | null} snapshot @param {(Node | string)[]} children */
  show(snapshot, children) {
    [this.snapshot, this.isOutdated] = [snapshot, false];
    this.body.replaceChildren(...children);
    this.mark();
    this.light(null);
  }

  /** Asks anew, about the model as it is now. @param {string} route @param {object} request @returns {Promise<[Snapshot, any]>} */
  async ask(route, request) {
    this.clear();
    const snapshot = await this.store.snapshot();
    return [snapshot, await this.asker.ask(route, { ...snapshot.texts, ...request })];
  }

  /** Asks more about the version that is shown. @param {string} route @param {object} request @returns {Promise<any>} */
  askFurther(route, request) {
    return this.asker.ask(route, { ...this.snapshot?.texts, ...request });
  }
}
