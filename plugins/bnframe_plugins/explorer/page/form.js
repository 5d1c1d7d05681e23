// The editor's panel, which has a form for one variable: its names, states, parents and numbers.

import { call } from "./api.js";
import { $, element, showProblem } from "./dom.js";
import { Field, button, labelled, resize } from "./fields.js";
import { Grid } from "./grid.js";
import { Rules } from "./rules.js";

const KINDS = {
  dense: "Chance, with a table",
  "noisy-max": "Chance, with a noisy-MAX gate",
  "discrete-equation": "Chance, with an equation",
  gaussian: "Number, with a regression",
  equation: "Number, with an equation",
  decision: "Decision",
  utility: "Utility",
};

export const kindOptions = () => Object.entries(KINDS).map(([kind, text]) => new Option(text, kind));

// A variable's form is kept while its panel is closed, and with it whatever is unfinished there.
export class Form {
  #forms = new Map(); // by name
  #shown = null;

  constructor(editor) {
    this.editor = editor;
  }

  show(variable) {
    if (variable && !this.#forms.has(variable.name))
      this.#forms.set(variable.name, new VariableForm(this.editor, variable));
    const form = variable ? this.#forms.get(variable.name) : null;
    if (form !== this.#shown) {
      this.finishTyping();
      if (!form && $("form").contains(document.activeElement)) $("view").focus();
      $("form").replaceChildren(...(form ? [form.node] : []));
      $("panel").scrollTop = 0;
    }
    this.#shown = form;
    form?.update(variable);
    form?.grid.fitPanel();
    this.editor.board.mark(
      "unfinished",
      this.unfinished().filter((name) => name !== variable?.name),
    );
  }

  // Keep each form with its variable through an edit.
  follow(renames, network) {
    const oldNames = new Map(renames.map(([old, name]) => [name, old]));
    const forms = new Map();
    for (const variable of network.variables) {
      const form = this.#forms.get(oldNames.get(variable.name) ?? variable.name);
      if (form) forms.set(variable.name, Object.assign(form, { variable }));
    }
    this.#forms = forms;
  }

  // Give the name the focus, with any keys that were typed for it already.
  startName(keys) {
    const { node } = this.#shown.name;
    const text = keys.filter((key) => key !== "Enter").join("");
    node.select();
    node.focus();
    if (!text) return;
    node.value = text;
    node.dispatchEvent(new Event("input"));
    if (keys.includes("Enter")) node.commit();
  }

  // Returns whether there were any.
  discardRows() {
    return Boolean(this.#shown?.grid.discardDrafts());
  }

  finishTyping() {
    document.activeElement.commit?.();
  }

  // The variables that have text or rows in their forms which the network does not have.
  unfinished() {
    return [...this.#forms]
      .filter(([, form]) => form.node.querySelector("[data-typed], .pending:not([hidden])"))
      .map(([name]) => name);
  }
}

class VariableForm {
  #version = null; // of the network whose numbers are shown
  #states = [];
  #parents = [];

  constructor(editor, variable) {
    Object.assign(this, { editor, variable });
    const textField = (tag, label, edit) => new Field(tag, label, (text) => this.edit(edit, { text }));
    this.heading = element("h2", "");
    this.name = textField("input", "Name", "rename");
    this.label = textField("input", "Label", "set_label");
    this.description = textField("textarea", "Notes", "set_description");
    this.bounds = textField("input", "Interval bounds", "set_bounds");
    this.bounds.node.placeholder = "If the states are intervals: 0, 18, 65, inf";
    this.kind = Object.assign(element("select", "", ...kindOptions()), { ariaLabel: "Kind" });
    this.changeKind = button("Change", "Give the variable this kind", () =>
      this.edit("set_kind", { kind: this.kind.value }),
    );
    this.kind.onchange = () => (this.changeKind.hidden = this.kind.value === this.#kind());

    this.stateList = element("div", "");
    this.addState = button("Add a state", "Add a state of probability 0", () => this.#addState());
    this.stateSection = element(
      "section",
      "",
      element("h3", "", "States"),
      this.stateList,
      element("div", "line", this.addState),
    );

    this.parentList = element("div", "");
    this.candidates = Object.assign(element("datalist", ""), { id: "candidates" });
    this.newParent = Object.assign(element("input", ""), {
      placeholder: "Type the name of a new parent",
      ariaLabel: "New parent",
    });
    this.newParent.setAttribute("list", "candidates");
    this.newParent.addEventListener("keydown", (event) => event.key === "Enter" && this.#addParent());

    this.grid = new Grid(this);
    this.rules = new Rules(this);
    this.equation = textField("textarea", "Equation", "set_equation");
    this.equation.node.className = "formula";
    this.remembers = Object.assign(element("input", ""), { type: "checkbox" });
    this.remembers.onchange = () => this.edit("set_memory", { remembers: this.remembers.checked });
    this.memory = element("label", "", this.remembers, " It remembers earlier decisions");
    this.numbersTitle = element("h3", "");
    this.note = element("p", "small");
    this.node = this.#layOut();
  }

  edit(name, details = {}) {
    return this.editor.edit(name, () => ({ name: this.variable.name, ...(details.call?.() ?? details) }));
  }

  labelOf(name) {
    return this.editor.board.cards.get(name)?.variable.label || name;
  }

  update(variable) {
    const { version, variables } = this.editor.network;
    if (version === this.#version) return;
    this.#version = version;
    this.variable = variable;
    this.heading.textContent = variable.label || variable.name;
    for (const part of ["name", "label", "description", "bounds"]) this[part].set(variable[part]);
    this.kind.value = this.#kind();
    if (document.activeElement === this.changeKind) this.kind.focus();
    this.changeKind.hidden = true;
    this.stateSection.hidden = this.bounds.node.parentNode.hidden = !variable.states.length;

    resize(
      this.#states,
      variable.states.length,
      this.stateList,
      (place) => this.#stateLine(place),
      this.addState,
    );
    this.#states.forEach(({ field }, place) => field.set(variable.states[place]));
    resize(
      this.#parents,
      variable.parents.length,
      this.parentList,
      (place) => this.#parentLine(place),
      this.newParent,
    );
    this.#parents.forEach(({ text }, place) => (text.textContent = this.labelOf(variable.parents[place])));
    const others = variables.filter(
      ({ name, kind }) => name !== variable.name && !variable.parents.includes(name) && kind !== "utility",
    );
    this.candidates.replaceChildren(...others.map(({ name, label }) => new Option(label, name)));
    this.rules.update(variable);
    this.#loadNumbers(version);
  }

  #layOut() {
    const more = element(
      "div",
      "pairs",
      labelled("Label", this.label.node),
      labelled("Notes", this.description.node),
    );
    more.append(
      labelled("Kind", element("span", "line", this.kind, this.changeKind)),
      labelled("Bounds", this.bounds.node),
    );
    const removal = [
      button("Delete", "Remove the variable and its arcs", () => this.editor.delete(this.variable.name)),
      button("Sum out", "Remove the variable, and keep the joint distribution of the rest", () =>
        this.edit("sum_out"),
      ),
    ];
    const addParent = button("Add", "Add an arc from this variable", () => this.#addParent());
    return element(
      "div",
      "",
      this.heading,
      element("div", "pairs", labelled("Name", this.name.node)),
      this.stateSection,
      element("h3", "", "Parents"),
      this.parentList,
      element("div", "line", this.newParent, addParent, this.candidates),
      this.numbersTitle,
      this.grid.node,
      this.equation.node,
      this.memory,
      this.note,
      this.rules.node,
      element("h3", "", "About it"),
      more,
      element("div", "line last", ...removal),
    );
  }

  #kind() {
    const { kind, states } = this.variable;
    return kind === "equation" && states.length ? "discrete-equation" : kind;
  }

  async #loadNumbers(version) {
    this.numbersTitle.textContent ||= "Working…";
    this.equation.node.hidden = this.variable.kind !== "equation";
    this.memory.hidden = this.variable.kind !== "decision";
    this.grid.expect(this.variable);
    const numbers = await call("grid", { target: this.variable.name }).catch((error) =>
      error.isStale ? null : showProblem(error),
    );
    if (!numbers || version !== this.#version) return;
    this.numbersTitle.textContent = numbers.title;
    this.note.textContent = numbers.note;
    this.equation.set(numbers.text ?? "");
    this.remembers.checked = Boolean(numbers.remembers);
    this.grid.update(numbers);
  }

  #stateLine(place) {
    const editState = (edit, details) =>
      this.edit(edit, () => ({ state: this.variable.states[place], ...details }));
    const field = new Field("input", `State ${place + 1}`, (text) => editState("rename_state", { text }));
    const buttons = [
      button("↑", "Move this state up", () => editState("raise_state")),
      button("Merge", "Merge this state into the one above", () => editState("merge_state")),
      button("Split", "Split this state into two halves", () => editState("split_state")),
      button("×", "Remove this state", () => editState("remove_state")),
    ];
    for (const each of buttons) each.ariaLabel = each.title.replace("this state", `state ${place + 1}`);
    buttons[0].disabled = buttons[1].disabled = place === 0;
    return { field, node: element("div", "line", field.node, ...buttons) };
  }

  #parentLine(place) {
    const editArc = (edit) =>
      this.editor.sketch.editArc(edit, this.variable.parents[place], this.variable.name);
    const text = element("span", "");
    const reverse = button("Reverse", "Turn the arc round, and keep the joint distribution", () =>
      editArc("reverse_arc"),
    );
    const remove = button("×", "Remove the arc from this parent", () => editArc("remove_arc"));
    remove.ariaLabel = `Remove parent ${place + 1}`;
    return { text, node: element("div", "line", text, reverse, remove) };
  }

  async #addState() {
    if (await this.edit("add_state")) this.#states.at(-1).field.node.select();
  }

  // The parent may be typed by its name or its label, in any case.
  async #addParent() {
    const typed = this.newParent.value.trim();
    if (!typed) return;
    this.newParent.value = "";
    await this.editor.finishTyping();
    const matches = ({ name, label }) =>
      [name.toLowerCase(), label.toLowerCase()].includes(typed.toLowerCase());
    const found = this.editor.network.variables.filter(matches);
    const parent = found.length === 1 ? found[0].name : typed;
    if (!(await this.editor.sketch.editArc("add_arc", parent, this.variable.name)))
      this.newParent.value ||= typed;
  }
}
