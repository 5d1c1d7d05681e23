// A card for each variable.

import { element, shape } from "./dom.js";

const TAGS = { evidence: "observed", not: "narrowed", do: "do" };
const PLOT = { width: 200, height: 40 }; // pixels
const NOISE = 4; // standard errors, within which a sampled belief has not been seen to move

// A percentage to a tenth, which is never rounded to 0 or to 100.
export function percentage(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  if (probability >= 0.9995 && probability < 1 - 1e-12) return ">99.9%";
  return `${(100 * probability).toFixed(1)}%`;
}

// A utility to six digits, or to all of its whole part. The server sends null for one that is barred.
export function utilityText(utility) {
  if (utility === null) return "barred";
  return String(Math.abs(utility) < 1e6 ? Number(utility.toPrecision(6)) : Math.round(utility));
}

// How far a state's belief is from its prior, in percentage points. There is nothing if that rounds
// to 0, or may be only the error of an approximation.
function shiftText({ beliefs, prior, errors, priorErrors, isUnmoved, finding }, index) {
  const shift = beliefs[index] - prior[index];
  const noise = NOISE * Math.hypot(errors?.[index] ?? 0, priorErrors?.[index] ?? 0);
  if (finding || isUnmoved || Math.abs(shift) < Math.max(noise, 0.0005)) return "";
  return `${shift > 0 ? "▲" : "▼"}${Math.abs(100 * shift).toFixed(1)}`;
}

// What every card has: a name that opens the panel, and the marks of a finding.
class Card {
  rows = [];
  starred; // its state in the best explanation, if that is shown

  constructor(variable, { onName }) {
    this.variable = variable;
    this.tag = element("span", "tag");
    this.heading = element(
      "button",
      "name",
      element("span", "text", variable.label || variable.name),
      this.tag,
    );
    this.heading.title = variable.name;
    this.heading.onclick = (event) => onName(variable.name, event.detail === 0); // A key makes no clicks.
    this.node = element("div", `card ${variable.kind}`, this.heading);
    Object.assign(this.node, { role: "group", ariaLabel: variable.label || variable.name });
    this.node.dataset.name = variable.name;
  }

  // The board has measured the card's `size` before this.
  moveTo(centre) {
    const [[x, y], [width, height]] = [centre, this.size];
    this.centre = centre;
    this.box = { left: x - width / 2, top: y - height / 2, right: x + width / 2, bottom: y + height / 2 };
    this.node.style.cssText = `left: ${this.box.left}px; top: ${this.box.top}px; width: ${width}px; height: ${height}px`;
  }

  // Note what is to be shown, and say if it already is. Most changes leave most of a large network
  // as it looks, and the DOM is the slow part.
  hasLook(look) {
    const before = this.look;
    this.look = JSON.stringify(look);
    return this.look === before;
  }

  markFinding(finding) {
    for (const kind in TAGS) this.node.classList.toggle(kind, finding?.kind === kind);
    this.tag.textContent = TAGS[finding?.kind] ?? "";
  }
}

// A discrete variable has a button with a bar for each state.
export class StatesCard extends Card {
  constructor(variable, handlers) {
    super(variable, handlers);
    this.rows = variable.states.map((state) => {
      const [star, number, bar, change] = ["star", "number", "bar", "change"].map((part) =>
        element("span", part),
      );
      const button = element("button", "state", star, element("span", "text", state), number, bar, change);
      button.dataset.state = state;
      button.onclick = (event) => handlers.onState(variable.name, state, event.shiftKey);
      return { state, button, star, number, bar, change };
    });
    this.node.append(...this.rows.map((row) => row.button));
  }

  show(shown) {
    const { beliefs, prior, errors, finding } = shown;
    const shifts = beliefs.map((_, index) => shiftText(shown, index));
    if (this.hasLook([beliefs.map(percentage), prior.map(percentage), shifts, errors, finding])) return;
    this.markFinding(finding);
    this.rows.forEach((row, index) => {
      // Where only noise sets an estimate apart from its prior, the tick does not stand apart either.
      const tick = shifts[index] || finding ? prior[index] : beliefs[index];
      row.number.textContent = percentage(beliefs[index]);
      row.bar.style.cssText = `--p: ${100 * beliefs[index]}%; --prior: ${100 * tick}%`;
      row.change.textContent = shifts[index];
      row.button.ariaPressed = Boolean(finding?.states.includes(row.state));
      row.button.title = errors ? `standard error ${percentage(errors[index])}` : "";
    });
  }
}

// A click on an option takes it. A decision that may come first shows each option's expected utility.
export class DecisionCard extends StatesCard {
  constructor(variable, handlers) {
    super(variable, handlers);
    for (const row of this.rows) row.change.className = "worth";
  }

  show(shown) {
    const { finding, utilities } = shown;
    this.look = null; // the utilities may have changed, even if the beliefs have not
    super.show(shown);
    const options = utilities?.options.find(({ decision }) => decision === this.variable.name);
    // Where the policy goes by what is seen, no one option is the best.
    const openTag = options && !options.isBest.includes(true) ? "if always" : "decision";
    this.tag.textContent = finding ? "taken" : openTag;
    this.rows.forEach((row, index) => {
      row.change.textContent = options ? utilityText(options.utilities[index]) : "";
      row.change.classList.toggle("best", Boolean(options?.isBest[index]));
      if (options) row.button.title = `expected utility ${row.change.textContent} if this is taken`;
    });
  }
}

// A utility is a diamond with its expected value.
export class UtilityCard extends Card {
  constructor(variable, handlers) {
    super(variable, handlers);
    this.worth = element("span", "worth", "0");
    this.tag.replaceWith(this.worth);
    const diamond = shape("svg", { viewBox: "0 0 2 2", preserveAspectRatio: "none", "aria-hidden": "true" });
    diamond.append(shape("polygon", { points: "1,0 2,1 1,2 0,1" }));
    this.node.prepend(diamond);
  }

  show({ beliefs: expected }) {
    this.worth.textContent = utilityText(expected);
  }
}

// A continuous variable has a density over the outline of its prior, and a field for a number.
export class NumberCard extends Card {
  value = ""; // of the finding that is shown
  sent = ""; // the text that was last entered, which may have been refused

  constructor(variable, handlers) {
    super(variable, handlers);
    this.onNumber = handlers.onNumber;
    this.caption = element("div", "caption");
    this.plot = shape("svg", {
      class: "plot",
      role: "img",
      viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
      preserveAspectRatio: "none",
    });
    this.axis = element("div", "axis");

    this.field = element("input", "value");
    Object.assign(this.field, {
      placeholder: "Type a number",
      ariaLabel: `The value of ${variable.label || variable.name}`,
      spellcheck: false,
    });
    this.field.onkeydown = (event) => this.#press(event);
    this.field.onchange = () => this.field.value.trim() !== this.sent && this.#enter(false);
    this.eraser = element("button", "erase", "×");
    this.eraser.ariaLabel = `Clear the value of ${variable.name}`;
    this.eraser.onclick = () => {
      this.field.value = "";
      this.#enter(false);
    };
    this.node.append(this.caption, this.plot, this.axis, element("div", "entry", this.field, this.eraser));
  }

  show({ beliefs, errors, isUnmoved, finding }) {
    const { posterior } = beliefs;
    const prior = isUnmoved ? posterior : beliefs.prior;
    // A number that is still being typed is left alone.
    const isBeingTyped = document.activeElement === this.field && this.field.value.trim() !== this.sent;
    this.value = finding?.state ?? "";
    if (!isBeingTyped) this.#restore();
    if (this.hasLook([posterior, prior, errors, finding])) return;

    this.markFinding(finding);
    const [moments, masses = ""] = posterior.captions;
    this.caption.textContent = moments;
    const [low, high] = posterior.ends;
    const [ofMean, ofSd] = errors && !finding ? errors.map((error) => Number(error.toPrecision(2))) : [];
    const remarks = [masses, ofMean && `mean ± ${ofMean}`].filter(Boolean).join(", ");
    this.axis.replaceChildren(...[low, remarks, high].map((text) => element("span", "", text)));
    this.plot.replaceChildren(...plotShapes(prior, "prior"), ...plotShapes(posterior, "posterior"));
    this.plot.ariaLabel = posterior.captions.join("; ");

    const notes = [...posterior.captions, `prior: ${prior.captions[0]}`];
    if (ofMean) notes.push(`standard error ${ofMean} for the mean, and ${ofSd} for the sd`);
    this.caption.title = this.axis.title = notes.join("\n");
  }

  #restore() {
    this.sent = this.value;
    if (this.field.value !== this.value) this.field.value = this.value;
    this.field.ariaInvalid = null;
  }

  // A number that is refused stays in the field, to be corrected.
  async #enter(intervening) {
    this.sent = this.field.value.trim();
    const isAccepted = await this.onNumber(this.variable.name, this.sent, intervening);
    this.field.ariaInvalid = isAccepted ? null : "true";
  }

  #press(event) {
    if (event.key === "Escape" && this.field.value !== this.value) {
      event.preventDefault(); // so that it does not close the panel too
      this.#restore();
    }
    if (event.key === "Enter") this.#enter(event.shiftKey);
  }
}

function plotShapes({ heights, stems }, className) {
  const at = (x, y) => `${(x * PLOT.width).toFixed(1)},${((1 - y) * PLOT.height).toFixed(1)}`;
  const curve = heights.map((height, step) => at((step + 0.5) / heights.length, height));
  const paths = {
    curve: curve.length ? `M${at(0, 0)} ${curve.join(" ")} ${at(1, 0)}` : "",
    stems: stems.map(([x, y]) => `M${at(x, 0)} ${at(x, y)}`).join(""),
    // A line of no length with round ends is a dot, which stays round if the plot is stretched.
    dots: stems.map(([x, y]) => `M${at(x, y)}h0`).join(""),
  };
  return Object.entries(paths).map(([part, d]) => shape("path", { class: `${className} ${part}`, d }));
}
