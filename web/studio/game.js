// The user defends a failed property, and the checker follows its winning strategy.

import { button, html } from "../dom.js";
import { choice, labelled, offer, question, refill } from "./forms.js";
import { Result } from "./results.js";

/** @typedef {{formula: number, state: number, turn: string, moves: number[]}} Position */
/**
 * Each formula comes with the value that the checker claims for it.
 * @typedef {{formulas: [string, boolean][], positions: Position[], names: string[], states: string[][], resumable: number, unfair: number[]}} Board
 */
/** @typedef {{board: Board, at: number, line: string, isChoice: boolean}} Visit */

const MOST_SHOWN_LINES = 200;

/** @param {Visit} visit @returns {string} A key that is equal for positions with the same formula and state. */
function situation({ board, at }) {
  const { formula, state } = board.positions[at];
  return JSON.stringify([formula < board.resumable ? formula : board.formulas[formula], board.states[state]]);
}

/** @param {Board} board @param {number} at @returns {string} */
function defence({ formulas, positions }, at) {
  const [formula, claim] = formulas[positions[at].formula];
  return `${formula} is ${!claim}`;
}

/** @param {Board} board @param {number} from @param {number} to @returns {string} */
function move(board, from, to) {
  const [before, after] = [from, to].map((at) => board.states[board.positions[at].state]);
  const changes = board.names.flatMap((name, at) => (before[at] === after[at] ? [] : [`${name} ${after[at]}`]));
  const isSameFormula = board.positions[from].formula === board.positions[to].formula;
  const step = changes.length > 0 ? `step to ${changes.join(", ")}` : "a step that changes nothing";
  if (isSameFormula) return step;
  return `${changes.length > 0 ? `${step}, and ` : ""}the claim that ${defence(board, to)}`;
}

export class Game {
  /** @param {HTMLElement} root @param {import("./store.js").Store} store */
  constructor(root, store) {
    this.result = new Result(store);
    this.playing = "";
    this.property = choice([]);
    /** @type {Visit[]} */
    this.visits = [];
    this.log = html("ol", { "aria-label": "Moves so far" });
    this.choices = html("div", { class: "choices", "aria-live": "polite" });
    root.append(question("New game", [labelled("Defend", this.property)], () => this.open(this.property.value)), this.result.element);
    store.on("view", () => offer(this.property, store.view.properties ?? []));
  }

  /** @param {string} name */
  async open(name) {
    this.playing = this.property.value = name;
    const [snapshot, board] = await this.result.ask("game", { property: name });
    this.result.show(snapshot, [html("div", { class: "columns" }, [this.choices, this.log])]);
    this.visits = [{ board, at: 0, line: `You say that at the start ${defence(board, 0)}.`, isChoice: false }];
    await this.advance();
    this.choices.querySelector("button")?.focus();
  }

  /** @returns {string | undefined} Why the user has lost, if the play has returned to an earlier position. */
  circle() {
    const now = this.visits[this.visits.length - 1];
    const { positions, unfair, formulas } = now.board;
    const first = this.visits.findIndex((visit) => (visit.board === now.board ? visit.at === now.at : situation(visit) === situation(now)));
    if (first === this.visits.length - 1) return undefined;
    return unfair.includes(positions[now.at].formula)
      ? `You are back where you were in move ${first + 1}. A run that goes round like this for ever is not fair, so it does not count.`
      : `You are back where you were in move ${first + 1}. The checker can keep this up for ever, and you never get to show that ${formulas[positions[now.at].formula][0]} is as you say.`;
  }

  /** Plays the checker's moves, up to the user's next choice or the end. */
  async advance() {
    for (;;) {
      const now = this.visits[this.visits.length - 1];
      const { board, at } = now;
      const { turn, moves, formula, state } = board.positions[at];
      const ending = this.circle();
      if (ending) return this.show(`${ending} The checker wins.`, []);
      if (turn === "unexplored" && formula < board.resumable) {
        Object.assign(now, { board: await this.result.askFurther("game", { property: this.playing, chosen: formula, state: board.states[state] }), at: 0 });
      } else if (turn === "unexplored") {
        return this.show("From here the checker's strategy is too large to play.", []);
      } else if (turn === "opponent" && moves.length > 0) {
        return this.show(`You say that ${defence(board, at)}. Show it:`, moves);
      } else if (moves.length === 0) {
        const [text, claim] = board.formulas[formula];
        return this.show(`${turn === "over" ? `In the lit state ${text} is ${claim}.` : "You have no move."} The checker wins.`, []);
      } else {
        const line = `${turn === "forced" ? "That comes to" : "The checker challenges you with"}: ${move(board, at, moves[0])}.`;
        this.visits.push({ board, at: moves[0], line, isChoice: false });
      }
    }
  }

  /** @param {string} message @param {number[]} moves */
  show(message, moves) {
    const { board, at } = this.visits[this.visits.length - 1];
    const options = moves.map((to) => button(move(board, at, to), () => {
      this.visits.push({ board, at: to, line: `You pick: ${move(board, at, to)}.`, isChoice: true });
      return this.advance();
    }));
    const last = this.visits.map((visit) => visit.isChoice).lastIndexOf(true);
    const back = button("Take back your last move", () => {
      this.visits.length = last;
      return this.advance();
    });
    refill(this.choices, [html("p", {}, [message]), ...options, last > 0 ? back : ""]);
    const shown = this.visits.slice(-MOST_SHOWN_LINES).reverse();
    Object.assign(this.log, { reversed: true, start: this.visits.length });
    this.log.replaceChildren(...shown.map(({ line }) => html("li", {}, [line])));
    this.result.light({ nodes: board.states[board.positions[at].state], edges: [] });
  }
}
