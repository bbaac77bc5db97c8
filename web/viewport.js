// A frame in which drawings are zoomed, panned and fitted. They stay fitted until the viewer moves them.

import { ARROW_KEYS, button, drag, html } from "./dom.js";

const ZOOM_STEP = 1.25;
const [LEAST_SCALE, MOST_SCALE] = [0.02, 4];
const PAN_STEP = 60;
const FRAME_MARGIN = 4;
/** The widths at which a row of drawings may wrap, as multiples of the frame's. */
const WRAP_WIDTHS = [1, 1.25, 1.5, 2, 2.5, 3, 4, 6, 9];

export class Viewport {
  /**
   * @param {HTMLElement} content
   * @param {number | null} mostHeight As a share of the window's. With `null` the page sets the height, and the wheel pans.
   */
  constructor(content, mostHeight) {
    this.content = content;
    this.mostHeight = mostHeight;
    this.scale = 1;
    this.left = 0;
    this.top = 0;
    this.isFitted = true;
    this.percent = html("span", { class: "faint", "aria-label": "Zoom" });
    this.frame = html("div", { class: "frame", tabindex: 0, role: "group", "aria-label": "Drawings; +, - and 0 zoom, and the arrow keys pan" });
    this.tools = html("div", { class: "tools repeats" }, [
      button("−", () => this.zoom(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
      button("+", () => this.zoom(ZOOM_STEP), { "aria-label": "Zoom in" }),
      button("Fit", () => this.fit()),
      this.percent,
    ]);
    this.element = html("div", { class: "viewport" }, [this.tools, this.frame]);
    content.replaceWith(this.element);
    this.frame.append(content);
    this.frame.addEventListener("pointerdown", (event) => this.press(event));
    this.frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.frame.addEventListener("keydown", (event) => this.key(event));
    content.addEventListener("focusin", ({ target }) => target instanceof Element && target.matches(":focus-visible") && this.reveal(target));
    // Fitting may change the frame's height, which must not happen inside the observer.
    new ResizeObserver(() => requestAnimationFrame(() => this.refit())).observe(this.frame);
  }

  /** @param {number} scale @param {number} left @param {number} top */
  place(scale, left, top) {
    [this.scale, this.left, this.top, this.isFitted] = [scale, left, top, false];
    this.content.style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
    this.percent.textContent = `${Math.round(scale * 100)}%`;
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) {
    this.place(this.scale, this.left + dx, this.top + dy);
  }

  /** @param {number} factor @param {number} x The point of the frame that stays. @param {number} y */
  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const scale = Math.min(MOST_SCALE, Math.max(Math.min(LEAST_SCALE, this.scale), this.scale * factor));
    const ratio = scale / this.scale;
    this.place(scale, x - (x - this.left) * ratio, y - (y - this.top) * ratio);
  }

  refit() {
    if (this.isFitted) this.fit();
  }

  fit() {
    const { content, frame, mostHeight } = this;
    const width = frame.clientWidth - 2 * FRAME_MARGIN;
    const height = (mostHeight === null ? frame.clientHeight : mostHeight * innerHeight) - 2 * FRAME_MARGIN;
    let best = { scale: 0, wrap: "", height: 0 };
    for (const factor of width > 0 && height > 0 ? WRAP_WIDTHS : []) {
      const wrap = (content.style.maxWidth = `${width * factor}px`);
      const right = [...content.children].reduce((most, child) => (child instanceof HTMLElement ? Math.max(most, child.offsetLeft + child.offsetWidth) : most), 1);
      const scale = Math.min(1, width / right, height / content.offsetHeight);
      // In a page that scrolls, fewer rows are worth slightly smaller drawings.
      if (scale > best.scale * (mostHeight === null ? 1.02 : 0.85)) best = { scale, wrap, height: content.offsetHeight * scale };
      if (height / content.offsetHeight >= scale * 1.02 || scale === 1) break;
    }
    if (best.scale > 0) {
      content.style.maxWidth = best.wrap;
      if (mostHeight !== null) frame.style.height = `${Math.ceil(best.height) + 2 * FRAME_MARGIN}px`;
      this.place(best.scale, FRAME_MARGIN, FRAME_MARGIN);
    }
    this.isFitted = true;
  }

  /** Pans just far enough to show `part`. @param {Element} part */
  reveal(part) {
    const [box, frame] = [part, this.frame].map((element) => element.getBoundingClientRect());
    const dx = Math.max(frame.left - box.left, Math.min(0, frame.right - box.right));
    const dy = Math.max(frame.top - box.top, Math.min(0, frame.bottom - box.bottom));
    if (!this.isFitted && box.width > 0) this.pan(dx, dy);
  }

  /** @param {PointerEvent} down */
  press(down) {
    if (down.button > 1 || (down.target instanceof Element && down.target.closest("button, [role=button]"))) return;
    const { left, top } = this;
    drag(down, (dx, dy) => (dx !== 0 || dy !== 0) && this.place(this.scale, left + dx, top + dy));
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const frame = this.frame.getBoundingClientRect();
    // A pinch on a touchpad comes as a wheel event with Ctrl.
    if (event.ctrlKey || event.metaKey) this.zoom(ZOOM_STEP ** (-event.deltaY / 100), event.clientX - frame.left, event.clientY - frame.top);
    else if (this.mostHeight === null) this.pan(-event.deltaX, -event.deltaY);
    else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const arrow = event.target === this.frame && ARROW_KEYS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow) this.pan(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP);
    else if (["+", "=", "-"].includes(event.key)) this.zoom(event.key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
