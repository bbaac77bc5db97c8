// Fields that stand for attributes of the model. What is typed in one is applied, or refused with a message.

/**
 * @typedef {object} Binding
 * @property {() => string} stored The attribute's value in the model.
 * @property {(value: string) => import("./store.js").Edit} edit
 * @property {(edit: () => import("./store.js").Edit) => Promise<unknown>} apply
 * @property {boolean} isLive Whether it is applied during the typing, and not only at its end.
 */
/** @typedef {Binding & {control: HTMLInputElement | HTMLSelectElement, sent: string, outcome: Promise<unknown>}} Field */

const TYPING_MILLISECONDS = 120;

export class Fields {
  /** @param {(why: string) => void} onRefusal It is told why a field cannot be applied yet, or "" when it can. */
  constructor(onRefusal) {
    this.onRefusal = onRefusal;
    /** @type {Field[]} */
    this.all = [];
  }

  /** @param {Field["control"]} control @param {Binding} binding */
  bind(control, binding) {
    const field = { ...binding, control, sent: "", outcome: Promise.resolve() };
    let timer = 0;
    this.all.push(field);
    this.restore(field);
    control.addEventListener("input", () => {
      clearTimeout(timer);
      if (field.isLive) timer = setTimeout(() => this.commit(field).catch((error) => this.onRefusal(error.message)), TYPING_MILLISECONDS);
    });
    control.addEventListener("change", () => this.commit(field).then());
  }

  /** @param {Field} field */
  restore(field) {
    field.control.value = field.stored();
    [field.sent, field.outcome, field.control.ariaInvalid] = [field.control.value.trim(), Promise.resolve(), "false"];
  }

  /** @param {Field} field @returns {Promise<unknown>} */
  commit(field) {
    const { control } = field;
    if (control.value.trim() === field.sent) return field.outcome;
    field.sent = control.value.trim();
    control.ariaBusy = "true";
    const value = field.sent;
    const applied = field.apply(() => field.edit(value)).finally(() => (control.ariaBusy = "false"));
    field.outcome = applied.then(() => {
      control.ariaInvalid = "false";
      this.onRefusal("");
    }, (error) => {
      if (field.isLive) control.ariaInvalid = "true";
      else this.restore(field);
      throw error;
    });
    return field.outcome;
  }

  /** Applies all that is typed, and fails if something is refused. */
  async settle() {
    await Promise.all(this.all.map((field) => this.commit(field)));
  }

  /** @returns {import("./store.js").Edit[]} The edits that are typed and not made yet. */
  pending() {
    const isPending = (/** @type {Field} */ { control, sent }) => control.value.trim() !== sent || control.ariaBusy === "true";
    return this.all.filter(isPending).map(({ control, edit }) => edit(control.value.trim()));
  }

  /** Settles the fields before they are removed. */
  release() {
    void this.settle();
    this.all = [];
  }

  /** Takes back what is typed and not in the model. @returns {boolean} Whether there was any. */
  revert() {
    const unapplied = this.all.filter(({ control, isLive, sent }) => control.ariaInvalid === "true" || (!isLive && control.value.trim() !== sent));
    for (const field of unapplied) this.restore(field);
    this.onRefusal("");
    return unapplied.length > 0;
  }

  /** Shows the model's values in the fields that the user is not working on. */
  follow() {
    const isIdle = (/** @type {Field} */ { control, sent }) =>
      control !== document.activeElement && control.value.trim() === sent && ![control.ariaInvalid, control.ariaBusy].includes("true");
    for (const field of this.all.filter(isIdle)) this.restore(field);
  }

  /** @param {EventTarget | null} control @returns {boolean} */
  has(control) {
    return this.all.some((field) => field.control === control);
  }
}
