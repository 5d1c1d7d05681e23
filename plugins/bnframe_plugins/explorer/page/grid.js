// The grid in which a variable's numbers are typed or pasted.
// A row goes to the network as soon as it is valid. Until then it is a draft, which stays in the grid.

import { $, element, showNotice, showProblem } from "./dom.js";
import { button } from "./fields.js";
import { parseNumber, tidy } from "./numbers.js";
import { readPaste } from "./paste.js";

const PAGE = 100; // rows
const ROUNDING = 1e-4; // by which a row's sum may differ from 1
const ROW_KEYS = { ArrowUp: -1, ArrowDown: 1, Enter: 1 };

export class Grid {
  #data = null; // the server's keys, columns, labels and rows
  #layout = ""; // what the cells were made for
  #drafts = new Map(); // for a row, the text in each of its columns that has been typed in
  #sending = new Set(); // the drafts that are on their way to the network
  #first = 0; // the first row on the page
  #lines = [];
  #width = 0; // pixels, which the panel last needed

  constructor(form) {
    this.form = form;
    this.frame = element("div", "grid");
    this.pageText = element("span", "small");
    const turn = (text, step) => button(text, `Show the ${text.toLowerCase()} rows`, () => this.#turn(step));
    this.pager = element("div", "line", this.pageText, turn("Previous", -PAGE), turn("Next", PAGE));
    this.pendingText = element("span", "");
    this.scale = button("Scale to 1", "Divide each of these rows by its sum", () => this.#scaleDrafts());
    this.retry = button("Apply", "Put these rows into the network", () =>
      this.#send([...this.#drafts.keys()]),
    );
    const discard = button("Discard", "Put back the rows that the network has", () => this.discardDrafts());
    this.pending = element("div", "line pending", this.pendingText, this.retry, this.scale, discard);
    this.pager.hidden = this.pending.hidden = true;
    const help = element(
      "p",
      "small",
      "Type 0.25, 25% or 1/4, or paste cells from a spreadsheet, with or without their labels.",
    );
    this.node = element("div", "", this.frame, this.pager, this.pending, help);
  }

  // The network has changed. If this variable's family has, its old rows must not be typed in meanwhile.
  expect({ kind, parents, states }) {
    const cards = this.form.editor.board.cards;
    const family = JSON.stringify([
      kind,
      parents,
      states,
      parents.map((name) => cards.get(name).variable.states),
    ]);
    this.frame.classList.toggle("working", family !== this.family);
    this.family = family;
    this.isProbability = kind === "dense" || kind === "noisy-max";
    this.isUtility = kind === "utility";
  }

  update(data) {
    const old = this.#data;
    this.frame.classList.remove("working");
    this.node.hidden = !data.rows;
    this.#data = data.rows && { ...data, keyLabels: data.keys.map((name) => this.form.labelOf(name)) };
    const layout = JSON.stringify([this.#data?.keyLabels, data.columns, data.labels]);
    if (layout !== this.#layout) {
      // Drafts go by their places, and so are kept only through what renames a single thing.
      const isRenamed =
        old &&
        data.rows &&
        JSON.stringify(shapeOf(old)) === JSON.stringify(shapeOf(data)) &&
        !isReordered(old, data);
      if (!isRenamed && this.#drafts.size)
        showNotice("The table has changed its shape, so its unfinished rows were discarded.");
      if (!isRenamed) [this.#drafts, this.#first] = [new Map(), 0];
      this.#layout = layout;
      this.#makeCells();
      this.#send([...this.#drafts.keys()]); // Some may have been held back for the new name.
    }
    this.#refresh();
  }

  // Widen the panel for a table of many columns, and show its numbers first if it still does not fit.
  fitPanel() {
    if (!this.node.isConnected) return;
    $("panel").style.removeProperty("--wanted");
    const excess = this.frame.scrollWidth - this.frame.clientWidth;
    if (excess > 0) {
      const { board, view } = this.form.editor;
      const isWider = this.#width !== $("panel").offsetWidth + excess;
      this.#width = $("panel").offsetWidth + excess;
      $("panel").style.setProperty("--wanted", `${this.#width + 2}px`);
      if (isWider) view.reveal(board.cards.get(this.form.variable.name).node);
    }
    const [first, last] = [0, -1].map((end) => this.#lines[0]?.inputs.at(end).parentNode);
    if (first)
      this.frame.scrollLeft = Math.min(
        first.offsetLeft,
        last.offsetLeft + last.offsetWidth - this.frame.clientWidth,
      );
  }

  // Returns whether there were any.
  discardDrafts() {
    const rows = [...this.#drafts.keys()].filter((row) => this.#isUnfinished(row));
    for (const row of rows) this.#drafts.delete(row);
    this.#refresh();
    return rows.length > 0;
  }

  #makeCells() {
    const { keyLabels = [], columns = [], labels = [] } = this.#data ?? {};
    const focused = this.#lines.flatMap(({ inputs }) => inputs).indexOf(document.activeElement);
    const head = [
      ...keyLabels.map((text) => element("th", "", text)),
      ...columns.map((text) => element("th", "figure", text)),
    ];
    if (this.isProbability) head.push(element("th", "sum", "Sum"));
    this.#lines = labels.slice(this.#first, this.#first + PAGE).map((own, offset) => {
      const row = this.#first + offset;
      const inputs = columns.map((name, column) =>
        this.#input(row, column, own.length ? `${name}, given ${own.join(", ")}` : name),
      );
      const sum = element("td", "sum");
      const cells = [
        ...own.map((text) => element("th", "", text)),
        ...inputs.map((input) => element("td", "", input)),
      ];
      return { row, inputs, sum, node: element("tr", "", ...cells, ...(this.isProbability ? [sum] : [])) };
    });
    const body = element("tbody", "", ...this.#lines.map(({ node }) => node));
    this.frame.replaceChildren(element("table", "", element("thead", "", element("tr", "", ...head)), body));
    this.pager.hidden = labels.length <= PAGE;
    this.pageText.textContent = `Rows ${this.#first + 1} to ${this.#first + this.#lines.length} of ${labels.length}`;
    this.#lines.flatMap(({ inputs }) => inputs)[focused]?.focus();
    this.fitPanel();
  }

  #input(row, column, label) {
    const input = Object.assign(element("input", ""), {
      ariaLabel: label,
      size: 1,
      spellcheck: false,
      autocomplete: "off",
    });
    input.oninput = () => (input.dataset.typed = "yes");
    input.onfocus = () => input.select();
    input.onclick = () => {
      if (!input.dataset.typed && input.selectionStart === input.selectionEnd) input.select();
    };
    input.onblur = input.commit = () => {
      if (!input.dataset.typed) return;
      delete input.dataset.typed;
      this.#enter([[row, column, input.value]]);
    };
    input.onkeydown = (event) => {
      if (event.key === "Escape" && input.dataset.typed) {
        delete input.dataset.typed;
        this.#refresh();
      } else if (event.key in ROW_KEYS) {
        input.commit();
        this.#lines[row - this.#first + ROW_KEYS[event.key]]?.inputs[column].focus();
      } else {
        return;
      }
      event.preventDefault();
    };
    input.onpaste = (event) => {
      const text = event.clipboardData.getData("text/plain");
      if (!/[\t\r\n]/.test(text)) return;
      event.preventDefault();
      delete input.dataset.typed;
      try {
        const { cells, remarks } = readPaste(
          text,
          { ...this.#data, isProbability: this.isProbability },
          row,
          column,
        );
        this.#enter(cells, remarks);
      } catch (error) {
        showProblem(error);
      }
    };
    return input;
  }

  // Put some cells, each [row, column, text], into the drafts, and send the rows that this completes.
  #enter(cells, remarks = []) {
    const rows = new Set(cells.map(([row]) => row));
    for (const row of rows) this.#drafts.set(row, new Map(this.#drafts.get(row)));
    for (const [row, column, text] of cells) this.#drafts.get(row).set(column, text);
    this.#send([...rows], remarks);
  }

  // A draft is dropped only once the network is known to have its row.
  async #send(rows, remarks = []) {
    rows = rows.filter((row) => this.#isUnfinished(row) && this.#isValid(row));
    const drafts = rows.map((row) => this.#drafts.get(row));
    const changes = rows.map((row) => [
      row,
      this.#numbers(row).map((each) => (each === -Infinity ? null : each)),
    ]);
    if (rows.some((row) => this.#isPercentages(row)))
      remarks.push("Rows that sum to 100 were taken for percentages.");
    for (const draft of drafts) this.#sending.add(draft);
    this.#refresh();
    if (!rows.length) return;

    // These rows are for the table as it was shown, which an edit ahead of them may have changed.
    const layout = this.#layout;
    let isCurrent = false;
    const isMade = await this.form.edit("set_rows", () => {
      isCurrent = layout === this.#layout && !this.frame.classList.contains("working");
      return { rows: isCurrent ? changes : [] };
    });
    for (const draft of drafts) this.#sending.delete(draft);
    if (isMade && isCurrent) {
      if (layout === this.#layout) for (const [row, numbers] of changes) this.#data.rows[row] = numbers;
      for (const [row, draft] of this.#drafts) if (drafts.includes(draft)) this.#drafts.delete(row);
      if (remarks.length) showNotice(...remarks);
    }
    if (isMade && !isCurrent && layout !== this.#layout) this.#send(rows, remarks);
    this.#refresh();
  }

  #isUnfinished(row) {
    return this.#drafts.has(row) && !this.#sending.has(this.#drafts.get(row));
  }

  // A row's numbers as they were typed. One that was not typed in keeps all its digits.
  #typed(row) {
    const draft = this.#drafts.get(row) ?? new Map();
    const read = (text) =>
      this.isUtility && /^\s*(barred|-inf)\s*$/i.test(text) ? -Infinity : parseNumber(text);
    const numbers = this.#data.rows[row].map((stored, column) =>
      draft.has(column) ? read(draft.get(column)) : (stored ?? -Infinity),
    );
    // With two states, one probability settles the other.
    const [only] = draft.keys();
    const isSettled =
      this.isProbability &&
      numbers.length === 2 &&
      draft.size === 1 &&
      numbers[only] >= 0 &&
      numbers[only] <= 1;
    if (isSettled) numbers[1 - only] = Number((1 - numbers[only]).toFixed(15));
    return numbers;
  }

  #isPercentages(row) {
    return this.isProbability && Math.abs(sumOf(this.#typed(row)) - 100) <= 100 * ROUNDING;
  }

  #numbers(row) {
    return this.#isPercentages(row) ? this.#typed(row).map((number) => tidy(number / 100)) : this.#typed(row);
  }

  #isValid(row) {
    const numbers = this.#numbers(row);
    if (!this.isProbability) return numbers.every((number) => number < Infinity);
    return numbers.every((number) => number >= 0) && Math.abs(sumOf(numbers) - 1) <= ROUNDING;
  }

  #refresh() {
    const isWrong = (row) => this.#isUnfinished(row);
    for (const { row, inputs, sum, node } of this.#lines) {
      const numbers = this.#numbers(row);
      inputs.forEach((input, column) => {
        const text = (isWrong(row) ? this.#drafts.get(row).get(column) : null) ?? numberText(numbers[column]);
        if (this.isProbability) input.style.setProperty("--p", `${100 * (numbers[column] || 0)}%`);
        if (input.dataset.typed || input.value === text) return;
        input.value = text;
        if (document.activeElement === input) input.select();
      });
      sum.textContent = Number.isNaN(sumOf(numbers)) ? "?" : numberText(sumOf(numbers));
      node.classList.toggle("wrong", isWrong(row));
    }
    const unfinished = [...this.#drafts.keys()].filter(isWrong);
    const [count, areValid] = [unfinished.length, unfinished.every((row) => this.#isValid(row))];
    const need = this.isProbability ? "numbers from 0 to 1 that sum to 1" : "a valid number in every cell";
    if (!count && this.pending.contains(document.activeElement)) this.#lines[0]?.inputs[0].focus();
    this.pending.hidden = !count;
    this.scale.hidden = !this.isProbability || areValid;
    this.retry.hidden = !areValid;
    this.pendingText.textContent = `${count === 1 ? "1 row is" : `${count} rows are`} not in the network yet.${areValid ? "" : ` A row needs ${need}.`}`;
  }

  #scaleDrafts() {
    const cells = [];
    for (const row of this.#drafts.keys()) {
      const numbers = this.#typed(row);
      // A count or a percentage cannot be weighed against the probabilities in the other cells.
      const isWhole = this.#drafts.get(row).size === numbers.length;
      const canScale =
        numbers.every((number) => number >= 0 && (isWhole || number <= 1)) && sumOf(numbers) > 0;
      if (canScale)
        cells.push(...numbers.map((number, column) => [row, column, String(number / sumOf(numbers))]));
    }
    this.#enter(cells);
  }

  #turn(step) {
    const first = this.#first + step;
    if (first < 0 || first >= this.#data.rows.length) return;
    this.#first = first;
    this.#makeCells();
    this.#refresh();
  }
}

const sumOf = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

const shapeOf = ({ keys, columns, rows }) => [keys.length, columns.length, rows.length];

// Whether any heading or label that both grids have is in another place.
function isReordered(before, after) {
  const hasMoved = (old, now) => old.some((name, place) => name !== now[place] && now.includes(name));
  const statesOf = ({ labels }, key) => [...new Set(labels.map((own) => own[key]))];
  return (
    hasMoved(before.columns, after.columns) ||
    before.keys.some((_, key) => hasMoved(statesOf(before, key), statesOf(after, key)))
  );
}

// Six digits, unless those would show a probability as 1 that is not.
function numberText(number) {
  if (number === -Infinity) return "barred";
  const rounded = Number(number.toPrecision(6));
  return String(Math.abs(number) >= 1e6 || (rounded === 1 && number < 1 - 1e-12) ? tidy(number) : rounded);
}
