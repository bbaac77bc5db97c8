// Questions to the server. A refusal becomes an error whose message is for the user.

import { button, html } from "../dom.js";

/** @typedef {{activity: string, undecided: string[] | null, share: number | null}} Progress */

const PROGRESS_MILLISECONDS = 250;

/** @param {string} question @param {object} request @returns {Promise<any>} */
export async function ask(question, request = {}) {
  const response = await fetch(question, { method: "POST", body: JSON.stringify(request) }).catch(() => {
    throw new Error("The studio has stopped. Your unsaved text is still here; copy it before you close this page.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Asks questions that may take long, one at a time, with their progress and a way to cancel. */
export class Asker {
  /** @param {(progress: Progress | null) => void} onProgress It is told `null` at the end. */
  constructor(onProgress = () => {}) {
    this.onProgress = onProgress;
    this.job = "";
    this.activity = html("output");
    this.bar = html("progress", { max: 1 });
    this.element = html("p", { class: "row", hidden: "" }, [button("Cancel", () => this.cancel()), this.bar, this.activity]);
  }

  /** @param {Progress} progress @param {number} started */
  show(progress, started) {
    this.activity.value = `${Math.round((Date.now() - started) / 1000)} s: ${progress.activity || "working"}`;
    if (progress.share === null) this.bar.removeAttribute("value");
    else this.bar.value = progress.share;
    this.element.hidden = false;
    this.onProgress(progress);
  }

  /** Cancels the question, whose answer then never comes. */
  abandon() {
    this.cancel();
    this.end();
  }

  end() {
    [this.job, this.element.hidden] = ["", true];
    this.onProgress(null);
  }

  cancel() {
    if (this.job) void ask("cancel", { job: this.job });
  }

  /**
   * A later question abandons this one.
   * @param {string} question @param {object} request @returns {Promise<any>}
   */
  async ask(question, request) {
    this.cancel();
    const [job, started] = [(this.job = crypto.randomUUID()), Date.now()];
    const watch = setInterval(async () => {
      const progress = await ask("status", { job }).catch(() => null);
      if (progress && this.job === job) this.show(progress, started);
    }, PROGRESS_MILLISECONDS);
    const reply = ask(question, { ...request, job });
    await reply.catch(() => {});
    clearInterval(watch);
    if (this.job !== job) return new Promise(() => {});
    this.end();
    return reply;
  }
}
