// Opening, creating and saving files, and undo and redo, by their buttons and by their keys.

import { button, html } from "../dom.js";
import { ask } from "./api.js";
import { checkbox, choice, form, labelled, offer, submitTyped, textField } from "./forms.js";
import { resumeSession } from "./session.js";

const EMPTY_PROJECT = '<cxl version="1">\n</cxl>\n';

export class Toolbar {
  /**
   * @param {HTMLElement} root @param {import("./store.js").Store} store
   * @param {import("./fields.js").Fields} fields @param {import("./message.js").Message} message
   */
  constructor(root, store, fields, message) {
    this.store = store;
    this.fields = fields;
    this.message = message;
    this.files = choice([]);
    this.newName = textField("", { required: "", placeholder: "name.csm" });
    this.status = html("output", { class: "faint" });
    this.undo = button("Undo", () => this.undoOrRedo("undo"), { class: "repeats", disabled: "" });
    this.redo = button("Redo", () => this.undoOrRedo("redo"), { class: "repeats", disabled: "" });
    this.revert = button("Revert", () => store.revert([store.file]), { title: "Load the file from disk. This can be undone.", disabled: "" });
    this.showsText = checkbox(true);
    this.showsText.addEventListener("change", () => document.body.classList.toggle("without-text", !this.showsText.checked));
    this.files.addEventListener("change", () => this.open(this.files.value).finally(() => (this.files.value = store.file)));
    const creating = form("Create", [labelled("New project", this.newName)], () => this.create(this.newName.value.trim()));
    root.append(labelled("Project", this.files), button("Save", () => this.save()), this.revert, this.undo, this.redo, labelled("Show the text", this.showsText), this.status, creating);
    for (const change of /** @type {const} */ (["text", "saved"])) store.on(change, () => this.showStatus());
    store.on("file", () => this.listFiles());
    addEventListener("keydown", (event) => this.key(event));
    addEventListener("beforeinput", (event) => this.menuUndo(event));
    addEventListener("beforeunload", (event) => store.unsaved().length + fields.pending().length > 0 && event.preventDefault());
    addEventListener("focus", () => store.file && store.followDisk());
    store.on("remark", () => message.say(store.remark));
  }

  /** Opens the file that was open before a reload, or else the first. */
  async start() {
    const { files, first, folder } = await ask("files");
    const { store } = this;
    const { file, pending = [] } = resumeSession(store, this.fields, folder);
    offer(this.files, files);
    if (file && (files.includes(file) || store.buffers.has(file))) {
      const kept = store.buffers.get(file)?.text;
      await store.open(file);
      if (store.text === kept) for (const edit of pending) await store.edit(edit);
    } else if (first) {
      await store.open(first);
    } else {
      this.status.value = "This folder has no project yet; create one.";
      this.newName.focus();
    }
  }

  async listFiles() {
    const list = (/** @type {string[]} */ names) => {
      offer(this.files, [...new Set([...names, ...this.store.buffers.keys()])]);
      this.files.value = this.store.file;
    };
    list([...this.files.options].map(({ value }) => value));
    list((await ask("files")).files);
  }

  showStatus() {
    const { file, history } = this.store;
    const unsaved = this.store.unsaved().map(([name]) => name);
    this.status.value = unsaved.length === 0 ? "saved" : `${unsaved}` === file ? "not saved" : `not saved: ${unsaved.join(", ")}`;
    [this.undo.disabled, this.redo.disabled, this.revert.disabled] = [history.done.length === 0, history.undone.length === 0, !unsaved.includes(file)];
    document.title = `${file} – csmv studio`;
  }

  /** @param {string} file */
  async open(file) {
    await this.fields.settle();
    await this.store.open(file);
  }

  /** @param {string} name */
  async create(name) {
    const file = /\.(cxl|csm)$/i.test(name) ? name : `${name}.cxl`;
    if (!(await ask("save", { file, text: /\.csm$/i.test(file) ? "" : EMPTY_PROJECT, version: null })).isSaved) throw new Error(`There is already a ${file}.`);
    await this.open(file);
    this.newName.value = "";
  }

  /** @param {Map<string, string | null>} [replaced] */
  async save(replaced) {
    await this.fields.settle().then(submitTyped).catch((error) => Promise.reject(new Error(`Nothing was saved, because a field cannot be applied: ${error.message}`)));
    const changed = await this.store.save(replaced);
    if (changed.size === 0) return;
    this.message.say(`${[...changed.keys()].join(" and ")} has changed on disk, so nothing was saved.`, {
      "Overwrite it": () => this.save(changed),
      "Load it": () => this.store.revert([...changed.keys()]),
    });
  }

  /** What is typed in a field and not yet in the model is the last step. @param {"undo" | "redo"} direction */
  async undoOrRedo(direction) {
    if (this.fields.revert()) return;
    await this.fields.settle().then(() => this.store.undoOrRedo(direction), () => this.fields.revert());
  }

  /** A field that is no part of the model has the browser's undo, while something is typed in it. @param {EventTarget | null} target @returns {boolean} */
  hasOwnUndo(target) {
    return target instanceof HTMLInputElement && ["text", "number"].includes(target.type) && !this.fields.has(target) && target.value !== target.defaultValue;
  }

  /** The browser has a history of its own, which knows nothing of edits on the drawing. @param {InputEvent} event */
  menuUndo(event) {
    if (!event.inputType.startsWith("history") || this.hasOwnUndo(event.target)) return;
    event.preventDefault();
    if (!this.hasOwnUndo(document.activeElement)) void this.undoOrRedo(event.inputType === "historyUndo" ? "undo" : "redo");
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const key = event.key?.toLowerCase();
    // AltGr, with which letters are typed, comes as Ctrl and Alt.
    if (!(event.ctrlKey || event.metaKey) || event.altKey || !this.store.file) return;
    if (key === "s") void this.save();
    else if (["z", "y"].includes(key) && !this.hasOwnUndo(event.target)) void this.undoOrRedo(key === "y" || event.shiftKey ? "redo" : "undo");
    else return;
    event.preventDefault();
  }
}
