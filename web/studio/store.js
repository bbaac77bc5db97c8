// The open file: its text, what the server sees in it, the selection, and the undo history.

import { ask } from "./api.js";

/** @typedef {number[]} Path An element's position among the children at each level. */
/** @typedef {{tag: string, values: Record<string, string>, hasBody: boolean, lines: [number, number], children: Outline[]}} Outline */
/** @typedef {{path: Path | null, line: number, file: string | null}} Origin A part that a loop, a template or an include generates has no path. */
/** @typedef {{key: string, name: string, origin: Origin}} Part */
/** @typedef {{name: string, origin: Origin, svg?: string, excuse?: string, nodes: Part[], edges: Part[]}} Figure */
/** @typedef {{isError: boolean, message: string, line: number | null}} Problem */
/** @typedef {{problems: Problem[], root?: Outline, figures?: Figure[], machines?: number, names?: string[], properties?: string[]}} View */
/** @typedef {{kind: string, path: Path, tag?: string, name?: string, values?: [string, string][]}} Edit */
/** @typedef {"text" | "view" | "selection" | "saved"} Change */

const MOST_UNDONE = 500;
/** Keys that follow each other faster than this are undone together. */
const PAUSE_MILLISECONDS = 1500;

export class Store {
  constructor() {
    this.file = "";
    this.text = "";
    this.saved = "";
    /** @type {string | null} */
    this.version = null;
    /** @type {View} */
    this.view = { problems: [] };
    /** @type {Origin | null} */
    this.selection = null;
    /** @type {[string[], string[]]} What can be undone, and redone. */
    this.history = [[], []];
    this.typing = { into: "", at: 0 };
    this.viewed = "";
    /** @type {Promise<unknown>} */
    this.queue = Promise.resolve();
    this.events = new EventTarget();
  }

  /** @param {Change} change @param {() => unknown} listener */
  on(change, listener) {
    this.events.addEventListener(change, listener);
  }

  /** @param {Change[]} changes */
  announce(...changes) {
    for (const change of changes) this.events.dispatchEvent(new Event(change));
  }

  /**
   * Runs tasks one after another, so that each sees the text that the one before it left.
   * @template T @param {() => Promise<T>} task @returns {Promise<T>}
   */
  enqueue(task) {
    const result = this.queue.then(task);
    this.queue = result.catch(() => {});
    return result;
  }

  /** @returns {Promise<{file: string, text: string}>} */
  document() {
    return this.enqueue(async () => ({ file: this.file, text: this.text }));
  }

  /** @param {Path | null | undefined} path @returns {Outline | undefined} */
  element(path) {
    return path?.reduce((parent, position) => parent?.children[position], this.view.root);
  }

  /** @param {Origin | null} origin */
  select(origin) {
    this.selection = origin;
    this.announce("selection");
  }

  /** @param {Path} path */
  selectPath(path) {
    this.select({ path, line: this.element(path)?.lines[0] ?? 1, file: null });
  }

  /** @param {string} file */
  async open(file) {
    await this.enqueue(async () => {
      const { text, version } = await ask("open", { file });
      Object.assign(this, { file, text, version, saved: text, viewed: "", history: [[], []], selection: null });
      this.announce("text", "saved");
    });
    await this.refresh();
    this.select(null);
  }

  /** @param {string} text @param {string} into The field that is being typed in, if any. */
  replace(text, into) {
    if (text === this.text) return;
    const goesOn = into !== "" && into === this.typing.into && Date.now() - this.typing.at < PAUSE_MILLISECONDS;
    this.history = [goesOn ? this.history[0] : [...this.history[0], this.text].slice(-MOST_UNDONE), []];
    [this.text, this.typing] = [text, { into, at: Date.now() }];
    this.announce("text");
  }

  /** @param {View} view @param {string} text */
  show(view, text) {
    [this.view, this.viewed] = [view, text];
    this.announce("view");
  }

  /** @returns {Promise<void>} */
  refresh() {
    return this.enqueue(async () => {
      const { file, text } = this;
      if (text !== this.viewed || text === "") this.show(await ask("view", { file, text }), text);
    });
  }

  /** @param {Edit} edit @param {string} into @returns {Promise<Path>} The element's new path. */
  edit(edit, into = "") {
    return this.enqueue(async () => {
      const { file, text } = this;
      const reply = text === this.viewed && (await ask("edit", { file, text, edit }));
      if (!reply || text !== this.text) throw new Error("The text has changed meanwhile; try again.");
      this.replace(reply.text, into);
      this.show(reply.view, reply.text);
      return reply.path;
    });
  }

  /** @param {0 | 1} direction 0 undoes, and 1 redoes. */
  async undoOrRedo(direction) {
    await this.enqueue(async () => {
      const text = this.history[direction].pop();
      if (text === undefined) return;
      this.history[1 - direction].push(this.text);
      [this.text, this.typing.into] = [text, ""];
      this.announce("text");
    });
    await this.refresh();
    this.select(null);
  }

  /**
   * @param {string | null} version The one on disk that may be replaced.
   * @returns {Promise<{isSaved: boolean, version: string | null}>}
   */
  save(version) {
    return this.enqueue(async () => {
      const { file, text } = this;
      const reply = await ask("save", { file, text, version });
      if (reply.isSaved) [this.saved, this.version] = [text, reply.version];
      this.announce("saved");
      return reply;
    });
  }
}
