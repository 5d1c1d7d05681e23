// Fills a whole table from a few numbers: as a ranked node, or from an equation.

import { element } from "./dom.js";
import { button, labelled } from "./fields.js";
import { parseNumber } from "./numbers.js";

const input = (value) => Object.assign(element("input", ""), { value, spellcheck: false });

export class Rules {
  #parents = "";
  #weights = [];

  constructor(form) {
    this.form = form;
    const functions = { mean: "Weighted mean", min: "Weighted minimum", max: "Weighted maximum" };
    const choice = element(
      "select",
      "",
      ...Object.entries(functions).map(([name, text]) => new Option(text, name)),
    );
    const spread = input("0.1");
    this.weightList = element("div", "pairs");
    const fillByRank = () => {
      const weights = this.#weights.map(({ value }) => parseNumber(value));
      form.edit("fill_by_rank", { weights, function: choice.value, sd: parseNumber(spread.value) });
    };
    this.ranked = rule(
      "Fill as a ranked node",
      "States run from lowest to highest, on a scale from 0 to 1. A negative weight turns a parent's scale round.",
      [
        this.weightList,
        element("div", "pairs", labelled("Function", choice), labelled("Spread (sd)", spread)),
      ],
      fillByRank,
    );

    const text = Object.assign(input(""), {
      className: "formula",
      placeholder: "Normal(A + B, 2)",
      ariaLabel: "Equation for the table",
    });
    const byEquation = rule(
      "Fill from an equation",
      "A parent with interval bounds is a number. The result is a number, a truth value, or a state in quotes.",
      [element("div", "line", text)],
      () => form.edit("fill_by_equation", { text: text.value }),
    );
    this.node = element("div", "", this.ranked, byEquation);
  }

  update({ kind, parents }) {
    this.node.hidden = kind !== "dense";
    this.ranked.hidden = !parents.length;
    if (JSON.stringify(parents) === this.#parents) return;
    this.#parents = JSON.stringify(parents);
    this.#weights = parents.map(() => input("1"));
    this.weightList.replaceChildren(
      ...parents.map((name, place) => labelled(`Weight of ${this.form.labelOf(name)}`, this.#weights[place])),
    );
  }
}

function rule(title, help, controls, fill) {
  const action = element("div", "line", button("Fill the table", title, fill));
  return element(
    "details",
    "",
    element("summary", "", title),
    element("p", "small", help),
    ...controls,
    action,
  );
}
