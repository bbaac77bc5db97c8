// The timing diagram: a band for each machine or variable, and a wave for each signal.

import { CHARACTER_WIDTH, label, svg } from "./dom.js";
import { foldAfter, mostDigits, valueAt } from "./scene.js";

const ROW = 24;

/** @param {import("./scene.js").View} view @returns {SVGElement} */
export function timingDiagram({ scene, shown, step, nearby, width }) {
  const rows = [...scene.columns, ...scene.signals].filter((waveform) => shown.has(waveform));
  const longest = rows.reduce((most, waveform) => Math.max(most, waveform.name.length), 4);
  const margin = Math.min(width / 3, longest * CHARACTER_WIDTH + 12);
  const widest = Math.max(120, (mostDigits(scene) + 3) * CHARACTER_WIDTH);
  const [cell, height] = [Math.min(widest, (width - margin) / nearby.length), ROW * (rows.length + 1)];
  const left = (/** @type {number} */ place) => margin + place * cell;
  const parts = [svg("rect", { class: "now", x: left(nearby.indexOf(step)), width: cell, height })];
  nearby.forEach((columnStep, place) => {
    const title = `${columnStep === scene.loopTo ? "↻" : ""}${scene.numbers[columnStep]}`;
    parts.push(svg("text", { class: "faint", x: left(place + 0.5), y: 16 }, [title]));
    const fold = foldAfter(scene, columnStep);
    if (fold) parts.push(svg("path", { class: "fold", d: `M${left(place + 1)},0V${height}` }, [svg("title", {}, [fold.text])]));
  });
  const signals = new Set(scene.signals);
  rows.forEach((waveform, row) => {
    const [top, values] = [ROW * (row + 1), nearby.map((columnStep) => valueAt(waveform, columnStep))];
    parts.push(label(waveform.name, margin - 8, { class: "row", x: 0, y: top + 16 }));
    // A typed input is listed with the signals, and has other values.
    if (signals.has(waveform) && waveform.changes.every(([, value]) => value === "" || value === "1")) {
      values.forEach((value, place) => {
        if (value) parts.push(svg("rect", { class: "high", x: left(place), y: top + 5, width: cell, height: ROW - 10 }));
      });
      const level = (/** @type {string} */ value) => top + (value ? 5 : ROW - 5);
      const strokes = values.map((value, place) => `V${level(value)}H${left(place + 1)}`);
      parts.push(svg("path", { class: "wave", d: `M${margin},${level(values[0])}${strokes.join("")}` }));
      return;
    }
    for (let start = 0, end = 1; start < values.length; start = end++) {
      while (values[end] === values[start]) end++;
      const span = (end - start) * cell;
      parts.push(svg("rect", { class: "band", x: left(start) + 1, y: top + 2, width: span - 2, height: ROW - 4, rx: 4 }));
      parts.push(label(values[start], span - 4, { class: "value", x: left(start) + span / 2, y: top + 16 }));
    }
  });
  return svg("svg", { class: "timing", role: "img", "aria-label": "Timing diagram", width, height }, parts);
}
