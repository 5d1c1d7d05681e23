// The side panel: a variable's table, why it moved, and what to test next.

import { element } from "./board.js";

const paragraph = (text) => element("p", "", text);

function grid(head, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", row("th", head), ...rows.map((cells) => row("td", cells)));
}

export function about({ name, label, description }) {
  const parts = [element("h2", "", label || name)];
  if (label && label !== name) parts.push(paragraph(name));
  if (description) parts.push(paragraph(description));
  return parts;
}

export function table({ title, note, head, rows, more }) {
  const parts = [element("h3", "", title)];
  if (note) parts.push(paragraph(note));
  parts.push(grid(head, rows));
  if (more) parts.push(paragraph(`${more} more rows are not shown.`));
  return parts;
}

export function why({ sentences, impacts = [], tests }) {
  const parts = [element("h3", "", "Why"), ...sentences.map(paragraph)];
  if (impacts.length) {
    const rows = impacts.map((impact) => [impact.finding, impact.rise?.toFixed(3) ?? "", impact.towards ?? ""]);
    parts.push(grid(["finding", "moved it by", "towards"], rows));
  }
  if (tests) {
    const rows = tests.map((test) => [test.variable, test.bits.toFixed(4)]);
    parts.push(element("h3", "", "What to test next"));
    parts.push(rows.length ? grid(["test", "bits"], rows) : paragraph("No test would tell more."));
  }
  return parts;
}
