// The cards and arcs. Users' text only ever becomes text nodes, never markup.

const TAGS = { evidence: "observed", do: "do" };

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A percentage to a tenth, which is never rounded to 0 or to 100.
export function percentage(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  if (probability >= 0.9995 && probability < 1 - 1e-12) return ">99.9%";
  return `${(100 * probability).toFixed(1)}%`;
}

// How far a belief is from its prior, in percentage points, or nothing if that rounds to 0.
function shiftText(belief, prior) {
  const shift = 100 * (belief - prior);
  if (Math.abs(shift) < 0.05) return "";
  return `${shift > 0 ? "▲" : "▼"}${Math.abs(shift).toFixed(1)}`;
}

class Card {
  constructor(variable, { onState, onName }) {
    this.variable = variable;
    this.tag = element("span", "tag");
    this.heading = element("button", "name", element("span", "text", variable.label || variable.name), this.tag);
    this.heading.title = variable.name;
    this.heading.onclick = () => onName(variable.name);
    this.rows = variable.states.map((state) => {
      const [star, number, bar, change] = ["star", "number", "bar", "change"].map((part) => element("span", part));
      const button = element("button", "state", star, element("span", "text", state), number, bar, change);
      button.dataset.state = state;
      button.onclick = (event) => onState(variable.name, state, event.shiftKey);
      return { state, button, star, number, bar, change };
    });
    this.node = element("div", "card", this.heading, ...this.rows.map((row) => row.button));
    Object.assign(this.node, { role: "group", ariaLabel: variable.name });
    this.node.dataset.name = variable.name;
  }

  show(beliefs, prior, errors, finding) {
    // Most clicks leave most of a large network as it looks, and the DOM is the slow part.
    const look = JSON.stringify([beliefs.map(percentage), prior.map(percentage), errors, finding]);
    if (look === this.look) return;
    this.look = look;
    for (const kind in TAGS) this.node.classList.toggle(kind, finding?.kind === kind);
    this.tag.textContent = TAGS[finding?.kind] ?? "";
    this.rows.forEach((row, index) => {
      row.number.textContent = percentage(beliefs[index]);
      row.bar.style.cssText = `--p: ${100 * beliefs[index]}%; --prior: ${100 * prior[index]}%`;
      row.change.textContent = finding ? "" : shiftText(beliefs[index], prior[index]);
      row.button.ariaPressed = finding?.state === row.state;
      row.button.title = errors ? `standard error ${percentage(errors[index])}` : "";
    });
  }
}

export class Board {
  constructor(node, variables, handlers) {
    this.node = node;
    this.cards = new Map(variables.map((variable) => [variable.name, new Card(variable, handlers)]));
    this.arcs = [];
    for (const card of this.cards.values()) node.append(card.node);
    this.sizes = [...this.cards.values()].map((card) => [card.node.offsetWidth + 1, card.node.offsetHeight]);
  }

  // Put everything where the server's layout says, and return the extent of the whole.
  place({ centres, arcs }) {
    const extent = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    [...this.cards.values()].forEach((card, index) => {
      const [x, y] = centres[index];
      const [width, height] = this.sizes[index];
      const left = x - width / 2;
      const top = y - height / 2;
      card.node.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px`;
      Object.assign(extent, {
        left: Math.min(extent.left, left),
        top: Math.min(extent.top, top),
        right: Math.max(extent.right, left + width),
        bottom: Math.max(extent.bottom, top + height),
      });
    });
    const routed = arcs.filter(({ points }) => points.length > 1);
    this.arcs = routed.map(({ child, points }) => ({ child, node: arrow(points) }));
    this.node.querySelector("svg").append(...this.arcs.map((arc) => arc.node));
    this.node.classList.add("placed");
    return extent;
  }

  show(answer, prior, findings) {
    [...this.cards].forEach(([name, card], index) => {
      card.show(answer.beliefs[index], prior[index], answer.errors?.[index], findings.get(name));
    });
    for (const { child, node } of this.arcs) node.classList.toggle("cut", findings.get(child)?.kind === "do");
  }

  mark(className, names) {
    for (const [name, card] of this.cards) card.node.classList.toggle(className, names.includes(name));
  }

  star(assignment) {
    for (const [name, card] of this.cards) {
      for (const { state, star } of card.rows) {
        const text = assignment.get(name) === state ? "★" : "";
        if (star.textContent !== text) star.textContent = text;
      }
    }
  }
}

// An arc as SVG. The points are those of a Bézier curve, and then the tip of its arrow.
function arrow(points) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [group, line, head] = ["g", "path", "polygon"].map(make);
  const [[x, y], tip] = points.slice(-2);
  // The head's base lies across the end of the curve, and is 0.9 times as wide as the head is long.
  const dx = (tip[0] - x) * 0.45;
  const dy = (tip[1] - y) * 0.45;
  line.setAttribute("d", `M${points[0]} C${points.slice(1, -1).join(" ")}`);
  head.setAttribute("points", `${tip} ${x - dy},${y + dx} ${x + dy},${y - dx}`);
  group.append(line, head);
  return group;
}
