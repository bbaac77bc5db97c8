// The sequence chart: an arrow from the emitter of a signal to each machine that moves on it.

import { label, svg } from "./dom.js";
import { movesAt } from "./scene.js";

const LINE = 26;
const GUTTER = 48;
const MOST_ARROWS_IN_A_STEP = 12;

/** @param {import("./scene.js").View} view @param {boolean} hasInputs @returns {SVGElement} */
export function sequenceChart({ scene, shown, step, nearby, width }, hasInputs) {
  const machines = [...Array(scene.machines).keys()].filter((own) => shown.has(scene.columns[own]));
  const signals = new Set(scene.signals.filter((own) => shown.has(own)).map((own) => own.name));
  const lifelines = hasInputs ? [null, ...machines] : machines;
  const gap = Math.max(84, (width - GUTTER) / Math.max(1, lifelines.length));
  const centre = (/** @type {number | null} */ own) => GUTTER + (lifelines.indexOf(own) + 0.5) * gap;
  const right = GUTTER + gap * lifelines.length;
  const parts = [];
  let top = LINE;
  for (const own of nearby) {
    const heard = movesAt(scene, own).flatMap((move) => move.heard.map(([by, signal]) => ({ by, signal, to: move.machine })));
    const arrows = heard.filter(({ by, signal, to }) => signals.has(signal) && lifelines.includes(by) && lifelines.includes(to));
    const height = LINE * Math.max(1, Math.min(arrows.length, MOST_ARROWS_IN_A_STEP));
    if (own === step) parts.push(svg("rect", { class: "now", y: top, width: right, height }));
    parts.push(svg("text", { class: "row faint", x: 4, y: top + 18 }, [`${scene.firstStep + own}`]));
    if (arrows.length > MOST_ARROWS_IN_A_STEP) {
      parts.push(svg("text", { class: "row faint", x: 4, y: top + height - 6 }, [`+${arrows.length - MOST_ARROWS_IN_A_STEP}`]));
    }
    arrows.slice(0, MOST_ARROWS_IN_A_STEP).forEach(({ by, signal, to }, line) => {
      const [from, end, y] = [centre(by), centre(to), top + LINE * line + 20];
      const d = by === to ? `M${from},${y - 12}h20v12H${end}` : `M${from},${y}H${end}`;
      parts.push(svg("path", { class: "edge", d, "marker-end": "url(#head)" }));
      const place = by === to ? { class: "guard row", x: from + 24, y: y - 2 } : { class: "guard", x: (from + end) / 2, y: y - 5 };
      parts.push(label(signal, Math.max(gap, Math.abs(end - from)), place));
    });
    top += height;
  }
  const lines = lifelines.flatMap((own) => [
    svg("path", { class: "lifeline", d: `M${centre(own)},${LINE}V${top}` }),
    label(own === null ? "(inputs)" : scene.columns[own].name, gap - 4, { class: "name", x: centre(own), y: 16 }),
  ]);
  return svg("svg", { class: "sequence", role: "img", "aria-label": "Sequence chart", width: right, height: top }, [...lines, ...parts]);
}
