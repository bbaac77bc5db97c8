// The texts that are being edited, their history, what the server sees in the open one, and the selection.

import { ask } from "./api.js";
import { History } from "./history.js";
import { spliced } from "./texts.js";

/** @typedef {import("./texts.js").Position} Position */
/** @typedef {number[]} Path An element's position among the children at each level. */
/** @typedef {{tag: string, values: Record<string, string>, hasBody: boolean, lines: [number, number], children: Outline[]}} Outline */
/** @typedef {{path: Path | null, line: number, file: string | null}} Origin A part from an include, or from a loop in a machine, has no path. */
/** @typedef {{key?: string, name: string, origin: Origin, isPlaced?: boolean}} Part */
/** @typedef {{name: string, origin: Origin, svg?: string, excuse?: string, nodes: Part[], edges: Part[], variables: Part[]}} Figure */
/** @typedef {{isError: boolean, message: string, line: number | null, file?: string | null, range?: {start: Position, end: Position}}} Problem */
/**
 * @typedef {object} View It has no `figures` if the text has too many errors to be drawn.
 * @property {string} fingerprint Of all that the model is read from.
 * @property {Problem[]} problems
 * @property {[number, number, string][]} highlights
 * @property {{name: string, kind: string, position: Position}[]} symbols
 * @property {Outline} [root]
 * @property {Figure[]} [figures]
 * @property {number} [machines]
 * @property {Part[]} [shared]
 * @property {string[]} [names]
 * @property {string[]} [properties]
 * @property {[string, string][]} [parameters]
 */
/** @typedef {{kind: string, path?: Path, position?: Position, tag?: string, name?: string, values?: [string, string][]}} Edit */
/** @typedef {{text: string, saved: string | null, version: string | null}} Buffer `saved` and its `version` are null if the file is gone. */
/** @typedef {{file: string, text: string, unsaved: Record<string, string>}} Texts What each question to the server starts with. */
/** @typedef {{texts: Texts, fingerprint: string}} Snapshot One version of one model. */
/** @typedef {"file" | "text" | "view" | "selection" | "saved" | "remark"} Change */

/** @type {View} */
const NO_VIEW = { fingerprint: "", problems: [], highlights: [], symbols: [] };
const CHANGED_MEANWHILE = "The text has changed meanwhile, so this edit was not made.";

export class Store {
  constructor() {
    this.file = "";
    /** @type {Map<string, Buffer>} */
    this.buffers = new Map();
    this.history = new History();
    this.view = NO_VIEW;
    /** @type {Origin | null} */
    this.selection = null;
    /** `revision` counts all changes, and `structure` those after which a path may lead to another element. */
    this.present = { revision: 0, structure: 0 };
    /** The counts that `view` belongs to. */
    this.viewed = { revision: -1, structure: -1 };
    /** @type {Promise<void> | null} */
    this.viewing = null;
    /** @type {Promise<unknown>} */
    this.queue = Promise.resolve();
    this.events = new EventTarget();
    /** The latest consequence of something that the user may not have expected. */
    this.remark = "";
  }

  /** @returns {string} */
  get text() {
    return this.buffers.get(this.file)?.text ?? "";
  }

  /** @returns {boolean} */
  get isViewed() {
    return this.viewed.revision === this.present.revision;
  }

  /** @returns {[string, Buffer][]} */
  unsaved() {
    return [...this.buffers].filter(([, { text, saved }]) => text !== saved);
  }

  /** @returns {Texts} */
  texts() {
    const others = this.unsaved().filter(([file]) => file !== this.file);
    return { file: this.file, text: this.text, unsaved: Object.fromEntries(others.map(([file, { text }]) => [file, text])) };
  }

  /** @param {Change} change @param {() => unknown} listener */
  on(change, listener) {
    this.events.addEventListener(change, listener);
  }

  /** @param {Change[]} changes */
  announce(...changes) {
    for (const change of changes) this.events.dispatchEvent(new Event(change));
  }

  /** @param {string} remark */
  tell(remark) {
    this.remark = remark;
    this.announce("remark");
  }

  /**
   * Runs tasks one after another, so that each sees the texts that the one before it left.
   * @template T @param {() => Promise<T>} task @returns {Promise<T>}
   */
  enqueue(task) {
    const result = this.queue.then(task);
    this.queue = result.catch(() => {});
    return result;
  }

  /** The model after all edits so far, with its includes as they are on disk now. @returns {Promise<Snapshot>} */
  async snapshot() {
    await this.queue;
    await this.loadView();
    await this.refresh();
    return { texts: this.texts(), fingerprint: this.view.fingerprint };
  }

  /** Whether what was found for `snapshot` is true of the drawing. @param {Snapshot | null} snapshot @returns {boolean} */
  isCurrent(snapshot) {
    return this.isViewed && snapshot?.texts.file === this.file && snapshot.fingerprint === this.view.fingerprint;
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

  /** @param {boolean} keepsPaths */
  changed(keepsPaths) {
    this.present = { revision: this.present.revision + 1, structure: this.present.structure + Number(!keepsPaths) };
    this.announce("text");
  }

  /** @param {[string, string][]} texts By file. @param {string} into @param {boolean} keepsPaths */
  replace(texts, into, keepsPaths = false) {
    /** @type {import("./history.js").Rewrite[]} */
    const rewrites = [];
    for (const [file, text] of texts) {
      const buffer = this.buffers.get(file);
      if (!buffer || buffer.text === text) continue;
      rewrites.push([file, buffer.text, text]);
      buffer.text = text;
    }
    if (rewrites.length === 0) return;
    this.history.record(rewrites, into);
    this.changed(keepsPaths);
  }

  /** @param {View} view */
  show(view) {
    const shapeAround = () => this.selection?.path?.map((_, depth, path) => this.element(path.slice(0, depth))?.children.length).join();
    const [shape, wasOutdated] = [shapeAround(), this.viewed.structure !== this.present.structure];
    [this.view, this.viewed] = [view, this.present];
    if (wasOutdated && (!shape || shape !== shapeAround())) this.selection = null;
    this.announce("view");
  }

  async loadView() {
    const { present, file } = this;
    const view = file ? await ask("view", this.texts()) : NO_VIEW;
    if (present === this.present && !(this.isViewed && view.fingerprint === this.view.fingerprint)) this.show(view);
  }

  /** Brings the view up to date with the texts. */
  async refresh() {
    while (!this.isViewed) await (this.viewing ??= this.loadView().finally(() => (this.viewing = null)));
  }

  /** Reads a file from disk, unless it has changes that are not saved. A change there can be undone. @param {string} file */
  async load(file) {
    const isUnsaved = () => this.unsaved().some(([name]) => name === file);
    if (isUnsaved()) return;
    const known = this.buffers.get(file);
    const { text, version } = await ask("open", { file }).catch(async (error) => {
      if (!known || (await ask("files")).files.includes(file)) throw error;
      return { text: null, version: null };
    });
    if (isUnsaved()) return;
    if (known && known.text !== text) this.tell(text === null ? `${file} is gone from the disk. Save writes it again.` : `${file} has changed on disk, and that change is loaded.`);
    this.buffers.set(file, { text: known?.text ?? text, saved: text, version });
    if (text !== null) this.replace([[file, text]], "");
    this.announce("saved");
  }

  /** Drops the unsaved changes of files, and of all that share a rename with them. This can be undone. @param {string[]} files */
  async revert(files) {
    await this.enqueue(async () => {
      const related = new Set(files.flatMap((file) => this.history.filesChangedWith(file)));
      const buffers = this.unsaved().filter(([file]) => related.has(file));
      const onDisk = await Promise.all(buffers.map(([file]) => ask("open", { file })));
      buffers.forEach(([, buffer], at) => Object.assign(buffer, { saved: onDisk[at].text, version: onDisk[at].version }));
      this.replace(buffers.map(([file], at) => [file, onDisk[at].text]), "");
      this.announce("saved");
      if (buffers.length > 1) this.tell(`${buffers.map(([file]) => file).join(" and ")} were loaded from disk together. Undo brings the changes back.`);
    });
    await this.refresh();
  }

  /** @param {string} file */
  turnTo(file) {
    [this.file, this.view, this.selection] = [file, NO_VIEW, null];
    for (const [name, { text, saved }] of this.buffers) if (name !== file && text === saved && !this.history.mentions(name)) this.buffers.delete(name);
    this.history.endTyping();
    this.changed(false);
    this.announce("file");
  }

  /** The changes to the file that was open stay, unsaved. @param {string} file */
  async open(file) {
    await this.enqueue(async () => {
      await this.load(file);
      if (file !== this.file) this.turnTo(file);
    });
    await this.refresh();
  }

  /** Another program may have changed the open file or an include. */
  async followDisk() {
    await this.enqueue(() => this.load(this.file));
    await this.snapshot();
  }

  /**
   * @param {Edit | (() => Edit)} edit A function is called when the edits before it are done.
   * @param {{into?: string, structure?: number}} context The field that is typed in, and the count that the path belongs to.
   * @returns {Promise<Path>} The element's new path.
   */
  edit(edit, { into = "", structure = this.viewed.structure } = {}) {
    return this.enqueue(async () => {
      await this.refresh();
      const { present, file } = this;
      const made = typeof edit === "function" ? edit() : edit;
      if (made.path?.length && structure !== present.structure) throw new Error(CHANGED_MEANWHILE);
      /** @type {{text: string, path: Path, others: Record<string, [string, string]>, remark: string | null, view: View}} */
      const { text, path, others, remark, view } = await ask("edit", { ...this.texts(), edit: made });
      const changed = Object.entries(others);
      for (const [name] of changed) await this.load(name);
      if (present !== this.present || changed.some(([name, [before]]) => this.buffers.get(name)?.text !== before)) throw new Error(CHANGED_MEANWHILE);
      const afterwards = changed.map(([name, [, after]]) => /** @type {[string, string]} */ ([name, after]));
      this.replace([[file, text], ...afterwards], into, !["add", "remove"].includes(made.kind));
      this.show(view);
      if (remark) this.tell(remark);
      return path;
    });
  }

  /** It turns to the file that changes, so that nothing is undone out of sight. @param {"undo" | "redo"} direction */
  async undoOrRedo(direction) {
    await this.enqueue(async () => {
      const splices = this.history.move(direction);
      for (const splice of splices) {
        const buffer = this.buffers.get(splice.file);
        if (buffer) buffer.text = spliced(buffer.text, splice);
      }
      if (splices.some(({ file }) => file === this.file)) this.changed(false);
      else if (splices.length > 0) this.turnTo(splices[0].file);
    });
    await this.refresh();
  }

  /**
   * Saves all changed files, since a rename may have changed several.
   * @param {Map<string, string | null>} replaced The versions on disk that the user has agreed to replace.
   * @returns {Promise<Map<string, string | null>>} The files that have changed on disk, with their versions.
   */
  save(replaced = new Map()) {
    return this.enqueue(async () => {
      const unsaved = this.unsaved();
      const files = unsaved.map(([file, { text, version }]) => ({ file, text, version: replaced.has(file) ? replaced.get(file) : version }));
      if (files.length === 0) return new Map();
      /** @type {{isSaved: boolean, versions: (string | null)[], failure?: string}} */
      const { isSaved, versions, failure } = await ask("save", { ...files[0], others: files.slice(1) });
      if (!isSaved && !failure) return new Map(unsaved.flatMap(([file, { version }], at) => (version === versions[at] ? [] : [[file, versions[at]]])));
      versions.forEach((version, at) => Object.assign(unsaved[at][1], { saved: files[at].text, version }));
      this.history.endTyping();
      this.announce("saved");
      if (failure) throw new Error(failure);
      return new Map();
    });
  }
}
