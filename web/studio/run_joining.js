// Continues a run with steps that were taken by hand.

/** @typedef {import("../scene.js").Waveform} Waveform */
/** @typedef {import("./runs.js").Run} Run */

/**
 * Takes `before` up to `step`, and `after` from there on. A signal that one of them lacks is absent there.
 * @param {Waveform[]} before @param {Waveform[]} after @param {number} step @returns {Waveform[]}
 */
function joinedWaveforms(before, after, step) {
  const [earlier, later] = [before, after].map((waveforms) => new Map(waveforms.map(({ name, changes }) => [name, changes])));
  /** @type {Waveform["changes"]} */
  const absent = [[0, ""]];
  return [...new Set([...earlier.keys(), ...later.keys()])].map((name) => {
    const changes = (earlier.get(name) ?? absent).filter(([at]) => at < step);
    for (const [at, value] of later.get(name) ?? absent) if (changes.at(-1)?.[1] !== value) changes.push([step + at, value]);
    return { name, changes };
  });
}

/** @param {Run} run @param {number} step @param {Run} next It starts with the state at `step`. @returns {Run} */
export function joined({ scene, inputs, edges }, step, next) {
  const later = next.scene;
  const joinedScene = {
    ...later,
    states: step + later.states,
    numbers: [...scene.numbers.slice(0, step), ...later.numbers.map((number) => `${BigInt(scene.numbers[step]) + BigInt(number)}`)],
    folds: [...scene.folds.filter((fold) => fold.to <= step), ...later.folds.map((fold) => ({ ...fold, from: step + fold.from, to: step + fold.to }))],
    columns: joinedWaveforms(scene.columns, later.columns, step),
    signals: joinedWaveforms(scene.signals, later.signals, step),
    moves: [...scene.moves.filter((move) => move.step < step), ...later.moves.map((move) => ({ ...move, step: step + move.step }))],
  };
  const edgesSoFar = next.edges.length === 0 ? [] : [...Array.from({ length: step }, (_, at) => edges[at] ?? []), ...next.edges];
  return { ...next, scene: joinedScene, inputs: [...inputs.slice(0, step), ...next.inputs], edges: edgesSoFar };
}
