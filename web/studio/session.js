// Keeps the open file, the unsaved texts and the history across a reload of the page.

import { History } from "./history.js";

const KEEPING_MILLISECONDS = 500;

/**
 * @param {import("./store.js").Store} store @param {import("./fields.js").Fields} fields
 * @param {string} folder The server's name for its folder.
 * @returns {{file?: string, pending?: import("./store.js").Edit[]}} The file that was open, and the edits that its fields had not made yet.
 */
export function resumeSession(store, fields, folder) {
  const key = `csmv studio ${folder}`;
  /** @param {object} session @returns {boolean} */
  const fits = (session) => {
    try {
      sessionStorage.setItem(key, JSON.stringify({ file: store.file, ...session }));
      return true;
    } catch {
      return false;
    }
  };
  let [timer, hasWarned] = [0, false];
  const keep = () => {
    const [pending, { done, undone }] = [fields.pending(), store.history];
    if (fits({ buffers: [...store.buffers], pending, done, undone }) || fits({ buffers: store.unsaved(), pending })) return;
    fits({});
    if (!hasWarned) store.tell("The unsaved text is too large for the browser to keep. Save it before you reload.");
    hasWarned = true;
  };
  for (const change of /** @type {const} */ (["text", "saved"])) {
    store.on(change, () => {
      clearTimeout(timer);
      timer = setTimeout(keep, KEEPING_MILLISECONDS);
    });
  }
  addEventListener("pagehide", () => store.file && keep());
  const { file, buffers, pending, done, undone } = JSON.parse(sessionStorage.getItem(key) ?? "{}");
  [store.buffers, store.history] = [new Map(buffers), new History(done, undone)];
  return { file, pending };
}
