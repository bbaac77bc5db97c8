// Questions to the server. A refusal becomes an error whose message is for the user.

import { button, html } from "../dom.js";

const PROGRESS_MILLISECONDS = 250;

/** @param {string} question @param {object} request @returns {Promise<any>} */
export async function ask(question, request = {}) {
  const response = await fetch(question, { method: "POST", body: JSON.stringify(request) }).catch(() => {
    throw new Error("The studio has stopped. Copy any unsaved text before you leave this page.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Asks questions that may take long, one at a time, with their progress and a way to cancel. */
export class Asker {
  constructor() {
    this.job = "";
    this.progress = html("output");
    this.element = html("span", { hidden: "" }, [button("Cancel", () => this.cancel()), " ", this.progress]);
  }

  cancel() {
    if (this.job) void ask("cancel", { job: this.job });
  }

  /**
   * A later question cancels this one, which then never resolves.
   * @param {string} question @param {object} request @returns {Promise<any>}
   */
  async ask(question, request) {
    this.cancel();
    const [job, started] = [(this.job = crypto.randomUUID()), Date.now()];
    const watch = setInterval(async () => {
      const progress = await ask("progress", { job }).catch(() => null);
      if (this.job !== job) return;
      this.progress.value = `${Math.round((Date.now() - started) / 1000)} s: ${progress || "working"}`;
      this.element.hidden = false;
    }, PROGRESS_MILLISECONDS);
    const reply = ask(question, { ...request, job });
    await reply.catch(() => {});
    clearInterval(watch);
    if (this.job !== job) return new Promise(() => {});
    [this.job, this.element.hidden] = ["", true];
    return reply;
  }
}
