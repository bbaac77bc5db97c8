// The one history of all changes, whether typed or drawn. A change may span several files.

import { inverse, spliceBetween, spliced } from "./texts.js";

/** @typedef {import("./texts.js").Splice & {file: string}} FileSplice */
/** @typedef {[file: string, before: string, after: string]} Rewrite */

const MOST_CHANGES = 500;
/** Keys that follow each other faster than this are undone together. */
const PAUSE_MILLISECONDS = 1500;

export class History {
  /** @param {FileSplice[][]} done @param {FileSplice[][]} undone */
  constructor(done = [], undone = []) {
    this.done = done;
    this.undone = undone;
    this.typing = { into: "", at: 0 };
  }

  /** @param {Rewrite[]} rewrites @param {string} into The field that is being typed in, if any. */
  record(rewrites, into) {
    const { removed, inserted } = spliceBetween(rewrites[0][1], rewrites[0][2]);
    // Typing and erasing are not merged, or they would cancel out. A paste, a cut and a new line stand alone.
    const isKey = into !== "text" || (removed.length + inserted.length <= 2 && !inserted.startsWith("\n"));
    const activity = into && isKey ? `${into} ${Math.sign(inserted.length - removed.length)}` : "";
    const goesOn = activity !== "" && activity === this.typing.into && Date.now() - this.typing.at < PAUSE_MILLISECONDS;
    const [earlier] = (goesOn && this.done.pop()) || [];
    const change = rewrites.map(([file, before, after]) => ({ file, ...spliceBetween(earlier ? spliced(before, inverse(earlier)) : before, after) }));
    this.done = [...this.done, change].slice(-MOST_CHANGES);
    [this.undone, this.typing] = [[], { into: activity, at: Date.now() }];
  }

  /** The next key starts a change of its own. */
  endTyping() {
    this.typing.into = "";
  }

  /** @param {"undo" | "redo"} direction @returns {FileSplice[]} What is to be done to the texts. */
  move(direction) {
    const [from, to] = direction === "undo" ? [this.done, this.undone] : [this.undone, this.done];
    const change = from.pop();
    if (change) to.push(change);
    this.endTyping();
    return (direction === "undo" ? change?.map(inverse) : change) ?? [];
  }

  /** @param {string} file @returns {string[]} It, and the files that a rename has changed together with it. */
  filesChangedWith(file) {
    const changes = this.done.filter((change) => change.some((splice) => splice.file === file));
    return [...new Set([file, ...changes.flat().map((splice) => splice.file)])];
  }

  /** @param {string} file @returns {boolean} */
  mentions(file) {
    return [...this.done, ...this.undone].some((change) => change.some((splice) => splice.file === file));
  }
}
