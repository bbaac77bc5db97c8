// A run as csmv wrote it into the page, and what the viewer has chosen to see of it.

/** @typedef {{name: string, changes: [number, string][]}} Waveform */
/** @typedef {number | string | null} Lifeline A machine's number, the name of a queue or a set, or null for the inputs. */
/** @typedef {{step: number, machine: number, edges: string[], name?: string, heard: [number | null, string][], messages?: [Lifeline, Lifeline, string][]}} Move */
/**
 * @typedef {object} Fold What the player passes over between two states that it stops at.
 * @property {number} from
 * @property {number} to
 * @property {string} text
 */
/**
 * @typedef {object} Scene A step is named by the position of its state in the scene.
 * @property {number} states
 * @property {number} machines The first so many columns are machines, and the rest are variables.
 * @property {Waveform[]} columns
 * @property {Waveform[]} signals
 * @property {Move[]} moves In the order of their steps.
 * @property {number | null} loopTo
 * @property {string[]} numbers By step, its number in the run.
 * @property {Fold[]} folds In the order of their steps.
 * @property {number[]} times
 */
/**
 * @typedef {object} View
 * @property {Scene} scene
 * @property {Set<Waveform>} shown
 * @property {number} step
 * @property {number[]} nearby The steps that the charts have room for.
 * @property {number} width
 */

/**
 * Counts the items whose key is at most `step`, by binary search. The items must be sorted by key.
 * @template T
 * @param {T[]} items @param {(item: T) => number} key @param {number} step
 * @returns {number}
 */
export function countUpTo(items, key, step) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(items[middle]) <= step) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Waveform} waveform @param {number} step @returns {string} */
export function valueAt({ changes }, step) {
  return changes[countUpTo(changes, (change) => change[0], step) - 1][1];
}

/** @param {Scene} scene @param {number} step @returns {Move[]} */
export function movesAt({ moves }, step) {
  const [from, to] = [step - 1, step].map((last) => countUpTo(moves, (move) => move.step, last));
  return moves.slice(from, to);
}

/** @typedef {{nodes: string[], edges: string[][]}} Highlight By machine, the node and the edges that are lit. */

/** @param {Scene} scene @param {number} step @returns {Highlight} */
export function highlightAt(scene, step) {
  const nodes = scene.columns.slice(0, scene.machines).map((column) => valueAt(column, step));
  const edges = new Map(movesAt(scene, step).map((move) => [move.machine, move.edges]));
  return { nodes, edges: nodes.map((_, machine) => edges.get(machine) ?? []) };
}

/** @param {Scene} scene @returns {Map<string, number>} Each queue or set that carries a message, with the first machine that uses it. */
export function containersOf({ moves }) {
  const containers = new Map();
  for (const { machine, messages = [] } of moves) {
    for (const end of messages.flatMap(([from, to]) => [from, to])) if (typeof end === "string" && !containers.has(end)) containers.set(end, machine);
  }
  return containers;
}

/** @param {Scene} scene @param {number} step @returns {Fold | undefined} */
export function foldAfter({ folds }, step) {
  const fold = folds[countUpTo(folds, ({ from }) => from, step) - 1];
  return fold?.from === step ? fold : undefined;
}

/** @param {Scene} scene @returns {number[]} The steps that are not inside a fold. */
export function unfoldedSteps(scene) {
  const steps = [];
  for (let step = 0; step < scene.states; step = foldAfter(scene, step)?.to ?? step + 1) steps.push(step);
  return steps;
}

/** @param {Scene} scene @returns {number} How many digits the longest number of a step has. */
export function mostDigits({ numbers }) {
  return numbers[numbers.length - 1].length;
}

/**
 * All waveforms if there are at most `most`; otherwise the first of those that change.
 * @param {Waveform[]} waveforms @param {number} most @returns {Waveform[]}
 */
export function worthShowing(waveforms, most) {
  const changing = waveforms.filter((waveform) => waveform.changes.length > 1);
  return (waveforms.length <= most || changing.length === 0 ? waveforms : changing).slice(0, most);
}

/**
 * The ends of the run and of its loop, and the steps at which something shown changes.
 * @param {Scene} scene @param {Set<Waveform>} shown @returns {number[]}
 */
export function eventfulSteps(scene, shown) {
  const steps = new Set([0, scene.loopTo ?? 0, scene.states - 1]);
  for (const waveform of shown) for (const [step] of waveform.changes) steps.add(step);
  // A change inside a fold shows where the fold ends.
  for (const { from, to } of scene.folds) for (let step = from + 1; step < to; step++) if (steps.has(step)) steps.add(to);
  return unfoldedSteps(scene).filter((step) => steps.has(step));
}
