// Fields and forms.

import { html } from "../dom.js";

const MOST_COMPLETIONS = 30;
const LAST_NAME = /[\p{L}\p{N}_.[\]']*$/u;
let lists = 0;
/** @type {WeakMap<HTMLFormElement, () => Promise<void>>} The forms that change something. */
const actions = new WeakMap();

/** @param {string} title @param {HTMLElement} control @returns {HTMLElement} */
export function labelled(title, control) {
  control.setAttribute("aria-label", title);
  return html("label", {}, [title, control]);
}

/** @param {string} value @param {import("../dom.js").Attributes} attributes @returns {HTMLInputElement} */
export function textField(value = "", attributes = {}) {
  return html("input", { type: "text", value, spellcheck: "false", autocomplete: "off", ...attributes });
}

/** @param {HTMLSelectElement} select @param {string[]} options The choice is kept if it is still there. */
export function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map((value) => html("option", { value }, [value])));
  if (options.includes(chosen)) select.value = chosen;
}

/** @param {string[]} options @param {string} chosen @returns {HTMLSelectElement} */
export function choice(options, chosen = options[0]) {
  const select = html("select");
  offer(select, options);
  select.value = chosen;
  return select;
}

/**
 * A labelled field that offers to complete the name at its end.
 * @param {string} title @param {HTMLInputElement} field @param {() => string[] | undefined} names
 * @returns {HTMLElement}
 */
export function completing(title, field, names) {
  const list = html("datalist", { id: `completions-${++lists}` });
  const update = () => {
    const start = field.value.search(LAST_NAME);
    const [before, begun] = [field.value.slice(0, start), field.value.slice(start)];
    const fitting = (names() ?? []).filter((name) => name.startsWith(begun) && name !== begun);
    list.replaceChildren(...fitting.slice(0, MOST_COMPLETIONS).map((name) => html("option", { value: before + name })));
  };
  field.setAttribute("list", list.id);
  for (const event of ["input", "focus"]) field.addEventListener(event, update);
  return html("span", {}, [labelled(title, field), list]);
}

/** @param {boolean} isChecked @returns {HTMLInputElement} */
export function checkbox(isChecked = false) {
  return html("input", { type: "checkbox", ...(isChecked && { checked: "" }) });
}

/** The names in a field, with commas or blanks between them. @param {HTMLInputElement} field @returns {string[]} */
export function namesIn(field) {
  return field.value.match(/(?:'[^']*'|[^\s,])+/g) ?? [];
}

/**
 * A form that changes the model takes no second submission while the first is under way.
 * @param {string} verb @param {(Node | string)[]} parts @param {() => unknown} action @param {{isExclusive?: boolean}} manner
 * @returns {HTMLFormElement}
 */
export function form(verb, parts, action, { isExclusive = true } = {}) {
  const element = html("form", { "aria-label": verb }, [...parts, html("button", {}, [verb])]);
  let isBusy = false;
  const submit = async () => {
    if (isBusy) return;
    isBusy = isExclusive;
    try {
      await action();
    } finally {
      isBusy = false;
    }
  };
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    void submit();
  });
  if (isExclusive) actions.set(element, submit);
  return element;
}

/** Submits the form that the user is typing in, if it changes something and is filled in. */
export async function submitTyped() {
  const field = document.activeElement;
  if (field instanceof HTMLInputElement && field.type === "text" && field.form?.checkValidity()) await actions.get(field.form)?.();
}

/** A form that asks the server. A new question replaces one that is under way. @type {typeof form} */
export const question = (verb, parts, action) => form(verb, parts, action, { isExclusive: false });

/** A double click on a button counts once, unless the button is in an element of the class `repeats`. */
export function ignoreSecondClicks() {
  addEventListener("click", (event) => {
    if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest("button") || event.target.closest(".repeats")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}

/**
 * Replaces the children, and gives the focus back to the control that takes the focused one's place.
 * @param {HTMLElement} host @param {(Node | string)[]} children
 */
export function refill(host, children) {
  const controls = () => /** @type {HTMLElement[]} */ ([...host.querySelectorAll("button, input, select")]);
  const name = (/** @type {HTMLElement} */ control) => control.getAttribute("aria-label") ?? control.textContent;
  const focused = controls().find((control) => control === document.activeElement);
  host.replaceChildren(...children);
  if (focused) (controls().find((control) => name(control) === name(focused)) ?? controls()[0])?.focus({ preventScroll: true });
}
