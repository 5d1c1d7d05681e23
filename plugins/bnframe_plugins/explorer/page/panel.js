// The side panel: a variable's table, why it moved, and what to test next.

import { element } from "./board.js";

const paragraph = (text) => element("p", "", text);

function grid(head, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", row("th", head), ...rows.map((cells) => row("td", cells)));
}

export function about({ name, label, description }) {
  return [element("h2", "", label || name), ...[label && label !== name && name, description].filter(Boolean).map(paragraph)];
}

export function table({ head, rows, more }) {
  return [element("h3", "", "Table"), grid(head, rows), paragraph(more ? `${more} more rows are not shown.` : "")];
}

export function why({ sentences, impacts = [], tests }) {
  const moves = impacts.map((each) => [each.finding, each.rise?.toFixed(3) ?? "", each.towards ?? ""]);
  const parts = [element("h3", "", "Why"), ...sentences.map(paragraph)];
  if (moves.length) parts.push(grid(["finding", "moved it by", "towards"], moves));
  if (!tests) return parts;
  const ranked = grid(["test", "bits"], tests.map((each) => [each.variable, each.bits.toFixed(4)]));
  return [...parts, element("h3", "", "What to test next"), tests.length ? ranked : paragraph("No test would tell more.")];
}
