// The controls of the editor's panel. They are updated in place, so that none loses the focus.

import { element } from "./dom.js";

// A text field that calls `onCommit` on Enter and on leaving it. Text that is being typed, or that
// was refused, is marked in `dataset.typed`, and no update overwrites it until Escape is pressed.
export class Field {
  #stored = "";
  #sent = null;

  constructor(tag, label, onCommit) {
    this.onCommit = onCommit;
    this.node = Object.assign(element(tag, ""), { ariaLabel: label, spellcheck: false, autocomplete: "off" });
    this.node.oninput = () => {
      this.node.dataset.typed = "yes";
      this.#sent = null;
    };
    this.node.onblur = () => this.commit();
    this.node.onkeydown = (event) => {
      if (event.key === "Enter" && tag === "input") this.commit();
      if (event.key !== "Escape" || !this.node.dataset.typed) return;
      event.preventDefault(); // so that it does not close the panel too
      // A long text is too much to lose to one key, unless it has been refused.
      if (tag === "textarea" && this.#sent === null) this.commit();
      else this.reset(this.#stored);
    };
    this.node.commit = () => this.commit();
  }

  set(text) {
    this.#stored = text;
    if (this.node.dataset.typed || this.node.value === text) return;
    this.node.value = text;
    if (document.activeElement === this.node) this.node.select();
  }

  reset(text) {
    delete this.node.dataset.typed;
    this.node.ariaInvalid = null;
    this.set(text);
  }

  async commit() {
    const text = this.node.value;
    if (!this.node.dataset.typed || text === this.#sent) return;
    if (text === this.#stored) return this.reset(text);
    this.#sent = text;
    const isMade = await this.onCommit(text);
    if (this.#sent !== text) return; // More has been typed meanwhile.
    if (isMade) this.reset(text.trim());
    else this.node.ariaInvalid = "true";
  }
}

export function button(text, title, onclick) {
  return Object.assign(element("button", "", text), { title, onclick, type: "button" });
}

export const labelled = (text, control) => element("label", "", element("span", "", text), control);

// Keep as many lines in a list as there are items, by adding and removing at its end.
export function resize(lines, count, container, makeLine, fallback) {
  while (lines.length < count) container.append(lines[lines.push(makeLine(lines.length)) - 1].node);
  for (const { node } of lines.splice(count)) {
    if (node.contains(document.activeElement)) fallback.focus();
    node.remove();
  }
}
