// Edits on the board itself: moving cards, and drawing, choosing and removing arcs.

import { arrow } from "./board.js";
import { $, element, showNotice } from "./dom.js";

const DRAG = 4; // pixels, within which a press is still a click
const HEAD = 11; // pixels, the length of an arrow's head
const STEP = 20; // pixels, by which a key moves a card
const CELL = [280, 140]; // pixels, of the grid in which a place is found for a new card
const MOVE_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Sketch {
  #selected = null; // an arc, as its parent and its child
  #source = null; // the name of the card whose dot was clicked, until another card is
  #wasDragged = false;

  constructor(editor) {
    Object.assign(this, { editor, board: editor.board, view: editor.view });
    this.board.node.addEventListener("pointerdown", (event) => this.#grab(event));
    this.board.node.addEventListener("click", (event) => this.#click(event), true);
    this.board.node.addEventListener("keydown", (event) => this.#pressOnCard(event));
    $("view").addEventListener("pointerdown", ({ target }) => target.closest(".arc") || this.#select(null));
    $("view").addEventListener("dblclick", (event) => {
      const isEmpty = document.elementFromPoint(event.clientX, event.clientY) === $("view");
      if (isEmpty) editor.addVariable(this.view.pointAt(event));
    });
    $("view").addEventListener("keydown", (event) => {
      if (event.key === "Escape" && this.#source) {
        event.preventDefault();
        this.#startArc(null);
      }
      if (event.target === $("view") && isDelete(event) && this.#selected) $("cut").click();
    });
    for (const [id, edit] of [
      ["reverse", "reverse_arc"],
      ["cut", "remove_arc"],
    ]) {
      $(id).onclick = () => {
        $("view").focus();
        this.editArc(edit, ...this.#selected);
      };
    }
  }

  draw() {
    for (const { node, variable } of this.board.cards.values()) {
      if (variable.kind === "utility" || node.querySelector(".connector")) continue;
      const title = `Draw an arc from ${variable.label || variable.name}`;
      node.append(Object.assign(element("button", "connector"), { title, ariaLabel: title }));
    }
    this.#drawArcs();
    this.#select(null);
    this.board.mark("conflict", []);
  }

  // If the edit is refused since it would close a cycle, the rest of that cycle is marked.
  async editArc(edit, parent, child) {
    const [from, to] = [this.editor.track(parent), this.editor.track(child)];
    const isMade = await this.editor.edit(edit, () => ({ parent: from(), child: to() }));
    if (!isMade && edit === "add_arc") this.#markCycle(this.#path(to(), from()));
    if (!isMade && edit === "reverse_arc") this.#markCycle(this.#path(from(), to(), true));
    return isMade;
  }

  // The place nearest to the middle of the view that is clear of all cards.
  freePlace() {
    const [x, y] = this.view.pointAt(null);
    const cards = [...this.board.cards.values()];
    const isClear = ([x, y]) =>
      cards.every(
        ({ box }) => x + 140 < box.left || x - 140 > box.right || y + 70 < box.top || y - 70 > box.bottom,
      );
    for (let ring = 0; ; ring++) {
      const steps = Array.from({ length: 2 * ring + 1 }, (_, index) => ring - index);
      const offsets = steps.flatMap((down) => steps.map((across) => [across * CELL[0], down * CELL[1]]));
      offsets.sort((first, second) => Math.hypot(...first) - Math.hypot(...second));
      const place = offsets.map(([dx, dy]) => [x + dx, y + dy]).find(isClear);
      if (place) return place;
    }
  }

  #drawArcs() {
    const arcs = [];
    for (const [child, card] of this.board.cards) {
      for (const parent of card.variable.parents) {
        const from = this.board.cards.get(parent);
        arcs.push({
          parent,
          child,
          points: straight(onBorder(from, card.centre), onBorder(card, from.centre)),
        });
      }
    }
    this.board.drawArcs(arcs);
    for (const { node, parent, child } of this.board.arcs) {
      const reach = node.firstChild.cloneNode(); // a wide, invisible line that is easy to click
      reach.classList.add("reach");
      node.classList.add("arc");
      node.append(reach);
      node.onclick = () => this.#select([parent, child]);
    }
  }

  #select(arc) {
    this.#selected = arc;
    $("arc-tools").hidden = !arc;
    for (const { node, parent, child } of this.board.arcs)
      node.classList.toggle("selected", parent === arc?.[0] && child === arc[1]);
    if (!arc) return;
    $("arc-name").textContent = arc
      .map((name) => this.board.cards.get(name).variable.label || name)
      .join(" → ");
    $("view").focus({ preventScroll: true });
  }

  // The names along a directed path, or none. With `isIndirect`, one arc alone does not count.
  #path(start, end, isIndirect = false) {
    const next = new Map([[end, null]]); // for each ancestor of the end, its child on the way there
    for (const name of next.keys()) {
      for (const parent of this.board.cards.get(name)?.variable.parents ?? []) {
        const isDirect = name === end && parent === start;
        if (!next.has(parent) && !(isIndirect && isDirect)) next.set(parent, name);
      }
    }
    const path = [];
    for (let name = start; next.has(name); name = next.get(name)) path.push(name);
    return path;
  }

  #markCycle(path) {
    this.board.mark("conflict", path);
    for (const { node, parent, child } of this.board.arcs) {
      node.classList.toggle("cycle", path.includes(parent) && path[path.indexOf(parent) + 1] === child);
    }
  }

  #cardOf(node) {
    return this.board.cards.get(node?.closest(".card")?.dataset.name);
  }

  #grab(event) {
    this.#wasDragged = false;
    const card = this.#cardOf(event.target);
    if (event.button || !card) return;
    if (event.target.closest(".connector")) this.#dragArc(event, card);
    else if (event.target.closest(".name")) this.#dragCard(event, card);
  }

  #dragCard(press, card) {
    const [x, y] = card.centre;
    const [startX, startY] = this.view.pointAt(press);
    const onMove = (event) => {
      const [nowX, nowY] = this.view.pointAt(event);
      card.moveTo([x + nowX - startX, y + nowY - startY]);
      this.#drawArcs();
    };
    this.#follow(press, onMove, () => this.#keepPlace(card));
  }

  #dragArc(press, card) {
    const cardAt = (event) => this.#cardOf(document.elementFromPoint(event.clientX, event.clientY));
    let draft = null;
    const onMove = (event) => {
      const point = this.view.pointAt(event);
      draft?.remove();
      draft = $("arcs").appendChild(arrow(straight(onBorder(card, point), point)));
      draft.classList.add("draft");
      this.board.mark("hovered", cardAt(event) === card ? [] : [cardAt(event)?.variable.name]);
    };
    this.#follow(press, onMove, (event) => {
      draft.remove();
      this.board.mark("hovered", []);
      const child = event.type === "pointerup" && cardAt(event);
      if (child && child !== card) this.editArc("add_arc", card.variable.name, child.variable.name);
    });
  }

  // Call `onMove` while a pointer is dragged, and then `onDrop`. Neither is called for a click.
  #follow(press, onMove, onDrop) {
    const control = new AbortController();
    const options = { signal: control.signal };
    addEventListener(
      "pointermove",
      (event) => {
        this.#wasDragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > DRAG;
        if (this.#wasDragged) onMove(event);
      },
      options,
    );
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(
        type,
        (event) => {
          control.abort();
          if (this.#wasDragged) onDrop(event);
        },
        options,
      );
    }
  }

  #keepPlace(card) {
    const [name, centre] = [this.editor.track(card.variable.name), card.centre];
    this.editor.edit("move", () => ({ name: name(), centre }));
  }

  // Without dragging, an arc takes a click on one card's dot and then one on the other card.
  #click(event) {
    const name = this.#cardOf(event.target)?.variable.name;
    const source = this.#source;
    const endsDrag = this.#wasDragged && event.detail > 0; // A key makes a click with no detail.
    if (endsDrag) return event.stopPropagation();
    if (!name || !(source || event.target.closest(".connector"))) return;
    event.stopPropagation();
    this.#startArc(source ? null : name);
    if (source && source !== name) this.editArc("add_arc", source, name);
  }

  #startArc(name) {
    this.#source = name;
    this.board.mark("source", [name]);
    showNotice(...(name ? ["Now choose the card that the arc leads to. Escape cancels."] : []));
  }

  #pressOnCard(event) {
    const card = event.target.matches(".name") && this.#cardOf(event.target);
    if (card && isDelete(event)) {
      if (!event.repeat) this.editor.delete(card.variable.name);
    } else if (card && event.shiftKey && event.key in MOVE_KEYS) {
      const [across, down] = MOVE_KEYS[event.key];
      const centre = () => [card.centre[0] + STEP * across, card.centre[1] + STEP * down];
      this.editor.edit("move", () => ({ name: card.variable.name, centre: centre() }));
    } else {
      return;
    }
    event.preventDefault();
  }
}

const isDelete = ({ key }) => key === "Delete" || key === "Backspace";

// Where the line from a card's centre to a point leaves the card.
function onBorder({ centre: [x, y], size: [width, height], variable }, [toX, toY]) {
  const [across, down] = [Math.abs(toX - x) / (width / 2 + 2), Math.abs(toY - y) / (height / 2 + 2)];
  const reach = (variable.kind === "utility" ? across + down : Math.max(across, down)) || 1;
  return [x + (toX - x) / reach, y + (toY - y) / reach];
}

// The points of a straight arc, as `arrow` takes them.
function straight(start, tip) {
  const length = Math.hypot(tip[0] - start[0], tip[1] - start[1]) || 1;
  const end = tip.map((each, axis) => each - ((each - start[axis]) * HEAD) / length);
  return [start, start, end, end, tip];
}
