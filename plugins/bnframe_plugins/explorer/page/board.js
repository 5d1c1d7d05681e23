// The cards in their places, and the arcs between them.

import { findingsOf } from "./address.js";
import { DecisionCard, NumberCard, StatesCard, UtilityCard } from "./cards.js";
import { $, shape } from "./dom.js";

const CARDS = { decision: DecisionCard, utility: UtilityCard };
const CARDS_AT_ONCE = 100; // On a board with more, those that are out of sight get their numbers later.
const LATER = { delay: 300, cards: 25 }; // milliseconds before the first of them, and how many in a turn

export class Board {
  cards = new Map(); // by name, in the network's order
  arcs = [];
  #waiting = new Map(); // for each card that is behind, what it is to show
  #sight = null; // the sides of the part of the board that is in the frame
  #timer = null;

  constructor(node, handlers) {
    Object.assign(this, { node, handlers });
  }

  // Have a card for each variable. One that would look the same is kept, and so keeps the focus.
  setVariables(variables) {
    const lookOf = ({ name, label, states, kind }) => JSON.stringify([name, label, states, kind]);
    const old = new Map([...this.cards.values()].map((card) => [lookOf(card.variable), card]));
    const isDiagram = variables.some(({ kind }) => kind in CARDS);
    const isRestyled = isDiagram !== this.node.classList.contains("diagram");
    this.node.classList.toggle("diagram", isDiagram);
    this.cards = new Map();
    let before = $("arcs");
    for (const variable of variables) {
      const Kind = CARDS[variable.kind] ?? (variable.states.length ? StatesCard : NumberCard);
      const card = (!isRestyled && old.get(lookOf(variable))) || new Kind(variable, this.handlers);
      card.variable = variable;
      this.cards.set(variable.name, card);
      if (!card.node.isConnected) before.after(card.node);
      before = card.node;
    }
    for (const card of old.values()) if (this.cards.get(card.variable.name) !== card) card.node.remove();
    for (const card of this.cards.values()) card.size ??= [card.node.offsetWidth + 1, card.node.offsetHeight];
  }

  sizes() {
    return [...this.cards.values()].map((card) => card.size);
  }

  place(centres) {
    [...this.cards.values()].forEach((card, index) => card.moveTo(centres[index]));
    this.node.classList.add("placed");
  }

  // Each arc has a `child`, and the `points` of a Bézier curve followed by the tip of its arrow.
  drawArcs(arcs) {
    this.arcs = arcs
      .filter(({ points }) => points.length > 1)
      .map((arc) => ({ ...arc, node: arrow(arc.points) }));
    $("arcs").replaceChildren(...this.arcs.map((arc) => arc.node));
  }

  // The sides of the rectangle that holds all the cards.
  extent() {
    const boxes = [...this.cards.values()].map((card) => card.box);
    if (!boxes.length) return { left: 0, top: 0, right: 0, bottom: 0 };
    const [left, top] = ["left", "top"].map((side) => Math.min(...boxes.map((box) => box[side])));
    const [right, bottom] = ["right", "bottom"].map((side) => Math.max(...boxes.map((box) => box[side])));
    return { left, top, right, bottom };
  }

  // Where to look first in a network that is too large to read whole: at what the address is about,
  // or else where the cards are densest.
  cardToStartAt(state) {
    const named = [state.get("target"), ...findingsOf(state).keys()].find((name) => this.cards.has(name));
    if (named) return this.cards.get(named);
    const cards = [...this.cards.values()];
    const isNear = ([x, y], [otherX, otherY]) => Math.abs(x - otherX) < 650 && Math.abs(y - otherY) < 300;
    const neighbours = cards.map(
      ({ centre }) => cards.filter((other) => isNear(centre, other.centre)).length,
    );
    return cards[neighbours.indexOf(Math.max(...neighbours))];
  }

  show(answer, prior, findings) {
    this.#waiting.clear();
    [...this.cards].forEach(([name, card], index) => {
      this.#waiting.set(card, {
        beliefs: answer.beliefs[index],
        errors: answer.errors?.[index],
        prior: prior.beliefs[index],
        priorErrors: prior.errors?.[index],
        isUnmoved: answer.unmoved?.[index],
        finding: findings.get(name),
        utilities: answer.utilities,
      });
    });
    if (this.cards.size <= CARDS_AT_ONCE) this.#update([...this.#waiting.keys()]);
    else this.#updateInSight();
    this.#updateLater(LATER.delay);
    for (const { child, node } of this.arcs) {
      const isTaken = findings.has(child) && this.cards.get(child).variable.kind === "decision";
      node.classList.toggle("cut", isTaken || findings.get(child)?.kind === "do");
    }
  }

  // The view calls this before it draws a frame, so a card is never seen with old numbers.
  setSight(sides) {
    this.#sight = sides;
    this.#updateInSight();
  }

  #updateInSight() {
    const { left, top, right, bottom } = this.#sight ?? {};
    const isOutside = ({ box }) =>
      box && (box.right < left || box.left > right || box.bottom < top || box.top > bottom);
    this.#update([...this.#waiting.keys()].filter((card) => !isOutside(card)));
  }

  // The other cards follow a few at a time, for screen readers and the browser's own search.
  #updateLater(delay) {
    clearTimeout(this.#timer);
    if (!this.#waiting.size) return;
    this.#timer = setTimeout(() => {
      this.#update([...this.#waiting.keys()].slice(0, LATER.cards));
      this.#updateLater(0);
    }, delay);
  }

  #update(cards) {
    for (const card of cards) {
      card.show(this.#waiting.get(card));
      this.#waiting.delete(card);
    }
  }

  mark(className, names) {
    const marked = new Set(names);
    for (const [name, card] of this.cards) card.node.classList.toggle(className, marked.has(name));
  }

  star(assignment) {
    for (const [name, card] of this.cards) {
      if (card.starred === assignment.get(name)) continue;
      card.starred = assignment.get(name);
      for (const { state, star } of card.rows) star.textContent = state === card.starred ? "★" : "";
    }
  }
}

export function arrow(points) {
  const [group, line, head] = ["g", "path", "polygon"].map((tag) => shape(tag));
  const [[x, y], tip] = points.slice(-2);
  // The head's base lies across the end of the curve, and is 0.9 times as wide as the head is long.
  const dx = (tip[0] - x) * 0.45;
  const dy = (tip[1] - y) * 0.45;
  line.setAttribute("d", `M${points[0]} C${points.slice(1, -1).join(" ")}`);
  head.setAttribute("points", `${tip} ${x - dy},${y + dx} ${x + dy},${y - dx}`);
  group.append(line, head);
  return group;
}
