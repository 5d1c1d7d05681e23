// Finds cards by their names and labels. Enter steps through the matches.

import { $, showProblem } from "./dom.js";

export class Search {
  #matches = [];
  #place = -1;

  constructor(board, view) {
    Object.assign(this, { board, view });
    $("search").oninput = () => this.#find();
    $("search").onkeydown = (event) => this.#press(event);
  }

  // Cards are only marked here. If the view moved as the field lost the focus, a click would miss.
  #find() {
    const wanted = $("search").value.trim().toLowerCase();
    const textsOf = ({ variable }) => [variable.name.toLowerCase(), variable.label.toLowerCase()];
    const cards = wanted ? [...this.board.cards.values()] : [];
    const exact = cards.filter((card) => textsOf(card).includes(wanted));
    const partial = cards.filter((card) => textsOf(card).some((text) => text.includes(wanted)));
    this.#matches = [...new Set([...exact, ...partial])];
    this.#place = -1;
    this.board.mark(
      "match",
      this.#matches.map((card) => card.variable.name),
    );
    this.board.mark("found", []);
    $("matches").value = wanted ? `${this.#matches.length} found` : "";
  }

  #press(event) {
    const card = this.#matches[this.#place];
    if (event.key === "Enter") this.#step(event.shiftKey ? -1 : 1);
    else if (event.key === "Tab" && card && !event.shiftKey)
      (card.node.querySelector(".state, .value") ?? card.heading).focus();
    else return;
    event.preventDefault();
  }

  #step(direction) {
    if (!this.#matches.every(({ node }) => node.isConnected)) this.#find();
    const count = this.#matches.length;
    showProblem(
      count || !$("search").value.trim() ? null : new Error(`No variable matches ${$("search").value}.`),
    );
    if (!count) return;
    this.#place = this.#place < 0 && direction < 0 ? count - 1 : (this.#place + direction + count) % count;
    const card = this.#matches[this.#place];
    $("matches").value = `${this.#place + 1} of ${count}`;
    this.board.mark("found", [card.variable.name]);
    this.view.reveal(card.node);
    if (count === 1) card.heading.focus({ preventScroll: true, focusVisible: true });
  }
}
