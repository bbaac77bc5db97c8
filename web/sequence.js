// The sequence chart: an arrow from the emitter of a signal to each machine that moves on it, and one for each message.

import { CHARACTER_WIDTH, label, svg } from "./dom.js";
import { foldAfter, mostDigits, movesAt } from "./scene.js";

const LINE = 26;
const LEAST_GUTTER = 48;
const MOST_ARROWS_IN_A_STEP = 12;

/** @param {import("./scene.js").View} view @param {boolean} hasInputs @param {Map<string, number>} containers @returns {SVGElement} */
export function sequenceChart({ scene, shown, step, nearby, width }, hasInputs, containers) {
  const machines = [...Array(scene.machines).keys()].filter((machine) => shown.has(scene.columns[machine]));
  const signals = new Set(scene.signals.filter((signal) => shown.has(signal)).map((signal) => signal.name));
  const usedBy = (/** @type {number} */ machine) => [...containers.keys()].filter((name) => containers.get(name) === machine);
  const parties = [...Array(scene.machines).keys()].flatMap((machine) => [...(machines.includes(machine) ? [machine] : []), ...usedBy(machine)]);
  /** @type {import("./scene.js").Lifeline[]} */
  const lifelines = hasInputs ? [null, ...parties] : parties;
  const gutter = Math.max(LEAST_GUTTER, mostDigits(scene) * CHARACTER_WIDTH + 8);
  const gap = Math.max(84, (width - gutter) / Math.max(1, lifelines.length));
  const centre = (/** @type {import("./scene.js").Lifeline} */ lifeline) => gutter + (lifelines.indexOf(lifeline) + 0.5) * gap;
  const right = gutter + gap * lifelines.length;
  const parts = [];
  let top = LINE;
  for (const rowStep of nearby) {
    const moves = movesAt(scene, rowStep);
    const heard = moves.flatMap((move) => move.heard.filter(([, signal]) => signals.has(signal)).map(([by, text]) => ({ by, text, to: move.machine })));
    const sent = moves.flatMap((move) => (move.messages ?? []).map(([by, to, text]) => ({ by, text, to })));
    const arrows = [...heard, ...sent].filter(({ by, to }) => lifelines.includes(by) && lifelines.includes(to));
    const height = LINE * Math.max(1, Math.min(arrows.length, MOST_ARROWS_IN_A_STEP));
    if (rowStep === step) parts.push(svg("rect", { class: "now", y: top, width: right, height }));
    parts.push(svg("text", { class: "row faint", x: 4, y: top + 18 }, [scene.numbers[rowStep]]));
    if (arrows.length > MOST_ARROWS_IN_A_STEP) {
      parts.push(svg("text", { class: "row faint", x: 4, y: top + height - 6 }, [`+${arrows.length - MOST_ARROWS_IN_A_STEP}`]));
    }
    arrows.slice(0, MOST_ARROWS_IN_A_STEP).forEach(({ by, text, to }, line) => {
      const [from, end, y] = [centre(by), centre(to), top + LINE * line + 20];
      const d = by === to ? `M${from},${y - 12}h20v12H${end}` : `M${from},${y}H${end}`;
      parts.push(svg("path", { class: "edge", d, "marker-end": "url(#head)" }));
      const place = by === to ? { class: "guard row", x: from + 24, y: y - 2 } : { class: "guard", x: (from + end) / 2, y: y - 5 };
      parts.push(label(text, Math.max(gap, Math.abs(end - from)), place));
    });
    top += height;
    const fold = foldAfter(scene, rowStep);
    if (fold) parts.push(svg("path", { class: "fold", d: `M0,${top - 2}H${right}` }, [svg("title", {}, [fold.text])]));
  }
  const lines = lifelines.flatMap((lifeline) => [
    svg("path", { class: "lifeline", d: `M${centre(lifeline)},${LINE}V${top}` }),
    label(typeof lifeline === "number" ? scene.columns[lifeline].name : (lifeline ?? "(inputs)"), gap - 4, { class: "name", x: centre(lifeline), y: 16 }),
  ]);
  return svg("svg", { class: "sequence", role: "img", "aria-label": "Sequence chart", width: right, height: top }, [...lines, ...parts]);
}
