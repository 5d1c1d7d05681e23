// Finds where the cells of a block from a spreadsheet belong in a grid.
// A block may bring its header, its rows' labels and their sums. Whatever has a label goes where that
// says, and the rest starts at the cell that has the focus.

import { parseNumber } from "./numbers.js";

// The `cells` to fill, each as [row, column, text], and `remarks` on what was taken for granted.
export function readPaste(text, grid, firstRow, firstColumn) {
  const lines = text
    .trimEnd()
    .split(/\r\n|\r|\n/)
    .map((line) => line.split("\t").map((cell) => cell.trim()));
  const remarks = [];
  let cells;
  try {
    cells = placeLines(lines, grid, firstRow, firstColumn);
  } catch (error) {
    cells = placeTransposed(lines, grid);
    if (!cells) throw error;
    remarks.push("The block was turned round, since it had a column for each row.");
  }

  // Whole rows show by their sums that they are percentages. Part of a row shows it only by its size.
  const isPartial = new Set(cells.map(([, column]) => column)).size < grid.columns.length;
  if (
    grid.isProbability &&
    isPartial &&
    cells.some(([, , cell]) => !cell.endsWith("%") && parseNumber(cell) > 1)
  ) {
    cells = cells.map(([row, column, cell]) => [row, column, cell.replace(/%?$/, "%")]);
    remarks.push("The numbers were taken for percentages, since some are above 1.");
  }
  return { cells, remarks };
}

// GeNIe lays a table out with a row for each state. Such a block is taken if it fills the whole grid.
function placeTransposed(lines, grid) {
  const columns = Array.from({ length: widthOf(lines) }, (_, place) =>
    lines.map((line) => line[place] ?? ""),
  );
  try {
    const cells = placeLines(columns, grid, 0, 0);
    return cells.length === grid.labels.length * grid.columns.length ? cells : null;
  } catch {
    return null;
  }
}

function placeLines(lines, grid, firstRow, firstColumn) {
  const width = widthOf(lines);
  const headerPlace = lines.findIndex((cells) => isHeader(cells, grid, lines.length));
  const header = lines[headerPlace];
  lines = lines.slice(headerPlace + 1);
  if (!lines.some(isFilled)) throw refusal("There are no numbers in the block");

  const { keyPlaces, numberPlaces } = header
    ? byHeader(header, grid)
    : byPosition(lines, width, grid, firstColumn);
  const rowOf = new Map(grid.labels.map((labels, row) => [keyOf(labels), row]));
  const cells = [];
  const filled = new Set();
  let labels = [];
  lines.forEach((line, offset) => {
    if (!isFilled(line)) return; // It still counts as a row, so that those below it keep their places.
    // Below merged cells, or at the end of a gate's labels, a label is blank.
    const own = keyPlaces.map((place) => line[place] ?? "");
    labels = rowOf.has(keyOf(own)) ? own : own.map((label, key) => label || labels[key]);
    const row = keyPlaces.length ? rowOf.get(keyOf(labels)) : firstRow + offset;
    if (row === undefined) throw refusal(`The table has no row for ${labels.join(", ")}`);
    if (row >= grid.labels.length) throw refusal(`${lines.length} rows do not fit here`);
    if (filled.has(row)) throw refusal(`There are two rows for ${labels.join(", ")}`);
    filled.add(row);
    for (const [column, place] of numberPlaces) cells.push([row, column, line[place] ?? ""]);
  });
  return cells;
}

const refusal = (problem) => new Error(`${problem}, so nothing was pasted.`);

const isFilled = (line) => line.some(Boolean);

const widthOf = (lines) => lines.reduce((width, line) => Math.max(width, line.length), 0);

const keyOf = (labels) => JSON.stringify(labels.map((label) => label?.trim().toLowerCase()));

// The place of a name among some cells, in its own letter case if it is there in that.
function placeOf(name, cells) {
  const exact = cells.indexOf(name.trim());
  return exact >= 0 ? exact : cells.findIndex((cell) => cell.toLowerCase() === name.trim().toLowerCase());
}

// Where states are named 0 and 1, a row of numbers can look like a header. It is one only if it is one too many.
function isHeader(cells, grid, lineCount) {
  if (!grid.columns.every((name) => placeOf(name, cells) >= 0)) return false;
  const hasWords = grid.columns.some((name) => Number.isNaN(parseNumber(name)));
  const namesParents =
    grid.keys.length && grid.keys.every((key, place) => keyPlace(key, grid.keyLabels[place], cells) >= 0);
  return hasWords || namesParents || lineCount > grid.labels.length;
}

const keyPlace = (name, label, cells) =>
  placeOf(name, cells) >= 0 ? placeOf(name, cells) : placeOf(label, cells);

function byHeader(header, grid) {
  const numberPlaces = grid.columns.map((name, column) => [column, placeOf(name, header)]);
  const named = grid.keys.map((key, place) => keyPlace(key, grid.keyLabels[place], header));
  if (!named.includes(-1)) return { keyPlaces: named, numberPlaces };
  const labelCount = Math.min(...numberPlaces.map(([, place]) => place));
  if (labelCount === 0) return { keyPlaces: [], numberPlaces };
  if (labelCount === named.length && named.every((place) => place < 0))
    return { keyPlaces: [...named.keys()], numberPlaces };
  throw refusal(`The rows need a column for each of ${grid.keyLabels.join(", ")}`);
}

function byPosition(lines, width, grid, firstColumn) {
  const [keys, columns] = [grid.keys.length, grid.columns.length];
  const startsWithLabels = grid.labels.some((labels) => keyOf(labels) === keyOf(lines[0].slice(0, keys)));
  if (keys && startsWithLabels && [0, 1].includes(width - keys - columns)) {
    return {
      keyPlaces: [...grid.keys.keys()],
      numberPlaces: grid.columns.map((_, column) => [column, keys + column]),
    };
  }
  if (firstColumn + width > columns) throw refusal(`${width} columns do not fit here`);
  return {
    keyPlaces: [],
    numberPlaces: Array.from({ length: width }, (_, place) => [firstColumn + place, place]),
  };
}
