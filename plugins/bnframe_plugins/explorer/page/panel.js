// The side panel: a variable's table, why it moved, and what to test next.

import { call } from "./api.js";
import { $, element, paragraph } from "./dom.js";

export class Panel {
  #subject = ""; // what is shown, or is being asked for
  #control = new AbortController();

  // Whatever is about another variable or other findings goes at once, and its requests are dropped.
  // In the editor this part is folded away, and asks for nothing until it is opened.
  show(variable, message, answered, version) {
    const subject = JSON.stringify([variable?.name, message, version, $("analysis").open]);
    if (subject === this.#subject) return;
    this.#subject = subject;
    this.#control.abort();
    this.#control = new AbortController();
    for (const part of ["table", "why"]) $(part).replaceChildren();
    if (!variable || !$("analysis").open) return;
    const request = { ...message, target: variable.name };
    $("about").replaceChildren(...about(variable));
    $("table").classList.toggle("policy", variable.kind === "decision");
    this.#fill("table", table, request, null);
    this.#fill("why", why, request, answered); // A slow analysis must not hold up the beliefs.
  }

  async #fill(part, render, request, after) {
    const { signal } = this.#control;
    $(part).replaceChildren(element("p", "working", "Working…"));
    await after?.catch(() => {});
    const content = await call(part, request, signal).then(render, (error) => [paragraph(error.message)]);
    if (!signal.aborted) $(part).replaceChildren(...content);
  }
}

const signed = (shift) =>
  shift === undefined ? "" : `${shift > 0 ? "+" : ""}${Number(shift.toPrecision(3))}`;

function grid(head, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", row("th", head), ...rows.map((cells) => row("td", cells)));
}

function about({ name, label, description }) {
  const parts = [element("h2", "", label || name)];
  if (label && label !== name) parts.push(paragraph(name));
  if (description) parts.push(paragraph(description));
  return parts;
}

function table({ title, note, formula, head, rows, more }) {
  const parts = [element("h3", "", title)];
  if (formula) parts.push(element("p", "formula", formula));
  if (note) parts.push(paragraph(note));
  if (rows.length) parts.push(grid(head, rows));
  if (more) parts.push(paragraph(`${more} more rows are not shown.`));
  return parts;
}

function why({ sentences, impacts = [], tests, continuous }) {
  const parts = [element("h3", "", "Why"), ...sentences.map(paragraph)];
  if (impacts.length) {
    const ofState = (impact) => [impact.finding, impact.rise?.toFixed(3) ?? "", impact.towards ?? ""];
    const ofNumber = (impact) => [impact.finding, signed(impact.shifts.mean), signed(impact.shifts.sd)];
    const head = continuous ? ["moved the mean by", "the sd by"] : ["moved it by", "towards"];
    parts.push(grid(["finding", ...head], impacts.map(continuous ? ofNumber : ofState)));
  }
  if (tests) {
    const rows = tests.map((test) => [test.variable, test.bits?.toFixed(4) ?? "∞"]);
    parts.push(element("h3", "", "What to test next"));
    parts.push(rows.length ? grid(["test", "bits"], rows) : paragraph("No test would tell more."));
  }
  return parts;
}
