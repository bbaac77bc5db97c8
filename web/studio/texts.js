// Differences between texts, and positions in them.

/** @typedef {{start: number, removed: string, inserted: string}} Splice */
/** @typedef {{line: number, character: number}} Position Both count from 0, as in the language server. */

/** The one splice that leads from `before` to `after`. @param {string} before @param {string} after @returns {Splice} */
export function spliceBetween(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [start, kept] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (kept < shorter - start && before[before.length - 1 - kept] === after[after.length - 1 - kept]) kept++;
  return { start, removed: before.slice(start, before.length - kept), inserted: after.slice(start, after.length - kept) };
}

/** @param {string} text @param {Splice} splice @returns {string} */
export function spliced(text, { start, removed, inserted }) {
  return text.slice(0, start) + inserted + text.slice(start + removed.length);
}

/** @template {Splice} S @param {S} splice @returns {S} */
export function inverse(splice) {
  return { ...splice, removed: splice.inserted, inserted: splice.removed };
}

/** @param {string} text @returns {number[]} */
export function lineStarts(text) {
  const starts = [0];
  for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", end + 1)) starts.push(end + 1);
  return starts;
}

/** @param {string} text @param {number} offset @returns {Position} */
export function positionAt(text, offset) {
  const starts = lineStarts(text.slice(0, offset));
  return { line: starts.length - 1, character: offset - starts[starts.length - 1] };
}
