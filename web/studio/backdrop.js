// What shows through the transparent text area: line numbers, colours and mistakes. Only the lines in view are drawn.

import { html } from "../dom.js";
import { countUpTo } from "../scene.js";
import { lineStarts } from "./texts.js";

/** @typedef {[start: number, end: number, style: string]} Mark */

/** As in the style sheet. */
export const LINE_HEIGHT = 17;
/** The rest of a longer line has no colours. */
const MOST_MARKS_IN_A_LINE = 2000;

export class Backdrop {
  /** @param {HTMLTextAreaElement} area */
  constructor(area) {
    this.area = area;
    this.starts = [0];
    /** @type {Mark[]} In ascending order. */
    this.highlights = [];
    /** @type {[start: number, end: number, style: string, message: string][]} */
    this.mistakes = [];
    this.numbers = html("div");
    this.gutter = html("div", { class: "gutter", "aria-hidden": "true" }, [this.numbers]);
    this.element = html("div", { class: "backdrop", "aria-hidden": "true" });
    area.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(area);
  }

  /** @param {import("./texts.js").Position} position @returns {number} */
  offsetOf({ line, character }) {
    return (this.starts[line] ?? this.area.value.length) + character;
  }

  /** @param {import("./store.js").View} view */
  mark({ highlights, problems }) {
    this.highlights = highlights;
    this.mistakes = problems.flatMap(({ line, range, isError, message }) => {
      if (line === null || !range) return [];
      const start = this.offsetOf(range.start);
      return [[start, Math.max(this.offsetOf(range.end), start + 1), isError ? "mistake" : "doubt", message]];
    });
    this.draw();
  }

  /** Moves the marks along with the text, until the server sends new ones. @param {import("./texts.js").Splice} splice */
  shift({ start, removed, inserted }) {
    const moved = (/** @type {number} */ offset) => (offset < start ? offset : Math.max(offset, start + removed.length) - removed.length + inserted.length);
    this.highlights = this.highlights.map(([from, to, style]) => [moved(from), moved(to), style]);
    this.mistakes = this.mistakes.map(([from, to, ...rest]) => [moved(from), moved(to), ...rest]);
    this.starts = lineStarts(this.area.value);
    this.draw();
  }

  /** @param {string} text @param {number} start @param {Mark[]} mistakes @returns {HTMLElement} */
  line(text, start, mistakes) {
    const end = start + text.length;
    const [first, last] = [countUpTo(this.highlights, (mark) => mark[1], start), countUpTo(this.highlights, (mark) => mark[0], end)];
    const marks = [...this.highlights.slice(first, Math.min(last, first + MOST_MARKS_IN_A_LINE)), ...mistakes];
    // A mistake at the end of a line is shown under a blank after it.
    const inLine = (/** @type {number} */ offset) => Math.max(start, Math.min(offset, end + 1));
    const cuts = [...new Set([start, end, ...marks.flatMap(([from, to]) => [inLine(from), inLine(to)])])].sort((a, b) => a - b);
    return html("div", { class: "line" }, cuts.slice(1).map((cut, at) => {
      const styles = marks.filter(([from, to]) => from <= cuts[at] && cut <= to).map((mark) => mark[2]);
      return html("span", { class: styles.join(" ") }, [`${text} `.slice(cuts[at] - start, cut - start)]);
    }));
  }

  draw() {
    const [{ scrollTop, scrollLeft, clientHeight, value }, { starts }] = [this.area, this];
    const first = Math.floor(scrollTop / LINE_HEIGHT);
    const [lines, numbers] = [[], []].map((elements) => /** @type {HTMLElement[]} */ (elements));
    for (let line = first; line < Math.min(starts.length, first + clientHeight / LINE_HEIGHT + 1); line++) {
      const [start, next] = [starts[line], starts[line + 1] ?? value.length + 1];
      const mistakes = this.mistakes.filter(([from, to]) => from < next && to > start);
      const worst = mistakes.find((mistake) => mistake[2] === "mistake") ?? mistakes[0];
      lines.push(this.line(value.slice(start, next - 1), start, mistakes.map(([from, to, style]) => [from, to, style])));
      numbers.push(html("div", { class: `line ${worst?.[2] ?? ""}`, title: worst?.[3] ?? "" }, [`${line + 1}`.padStart(`${starts.length}`.length)]));
    }
    const top = first * LINE_HEIGHT - scrollTop;
    [this.element.style.translate, this.numbers.style.translate] = [`${-scrollLeft}px ${top}px`, `0 ${top}px`];
    this.element.replaceChildren(...lines);
    this.numbers.replaceChildren(...numbers);
  }

  /** How far from the left edge of the text an offset lies. @param {number} offset @returns {number} */
  widthBefore(offset) {
    const start = this.starts[countUpTo(this.starts, (lineStart) => lineStart, offset) - 1];
    const probe = this.element.appendChild(html("span", {}, [this.area.value.slice(start, offset)]));
    const { width } = probe.getBoundingClientRect();
    probe.remove();
    return width;
  }
}
