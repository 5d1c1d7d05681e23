// Reads numbers as people type them, and blocks of cells as spreadsheets copy them.

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const MAY_HAVE_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

// 0.25, 0,25, 25% and 1/4 are all one number. Text that is none, or could be two, gives NaN.
export function parseNumber(text) {
  text = text.trim().replace("−", "-");
  if (text.endsWith("%")) return tidy(parseNumber(text.slice(0, -1)) / 100);
  const fraction = text.split("/");
  if (fraction.length === 2) return parseNumber(fraction[0]) / parseNumber(fraction[1]);
  const withPoint = text.replace(",", ".");
  return DECIMAL.test(withPoint) && !MAY_HAVE_THOUSANDS.test(text) ? Number(withPoint) : NaN;
}

// Without the false digits that arithmetic on decimals leaves, as in 1 - 0.95.
export const tidy = (number) => Number(number.toPrecision(14));

// The cells that a paste fills, each as [row, column, text]. A block may bring its header, its rows'
// labels and their sums. Whatever has a label goes where that says, and the rest starts at a cell.
export function placeBlock(text, grid, firstRow, firstColumn) {
  let lines = text.split(/\r\n|\r|\n/).map((line) => line.split("\t").map((cell) => cell.trim()));
  lines = lines.filter((cells) => cells.some(Boolean));
  const width = Math.max(0, ...lines.map((cells) => cells.length));
  const headerPlace = lines.findIndex((cells) => isHeader(cells, grid, lines.length));
  const header = lines[headerPlace];
  lines = lines.slice(headerPlace + 1);
  if (!lines.length) throw new Error("There are no numbers in what was pasted.");

  const { keyPlaces, numberPlaces } = header
    ? byHeader(header, grid)
    : byPosition(lines, width, grid, firstColumn);
  const rowOf = new Map(grid.labels.map((labels, row) => [keyOf(labels), row]));
  const cells = [];
  const filled = new Set();
  let labels = [];
  lines.forEach((line, offset) => {
    // Below merged cells, or at the end of a gate's labels, a label is blank.
    const own = keyPlaces.map((place) => line[place] ?? "");
    labels = rowOf.has(keyOf(own)) ? own : own.map((label, key) => label || labels[key]);
    const row = keyPlaces.length ? rowOf.get(keyOf(labels)) : firstRow + offset;
    if (row === undefined)
      throw new Error(`The table has no row for ${labels.join(", ")}, so nothing was pasted.`);
    if (row >= grid.labels.length)
      throw new Error(`${lines.length} rows do not fit here, so nothing was pasted.`);
    if (filled.has(row))
      throw new Error(`There are two rows for ${labels.join(", ")}, so nothing was pasted.`);
    filled.add(row);
    for (const [column, place] of numberPlaces) cells.push([row, column, line[place] ?? ""]);
  });
  return cells;
}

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
  throw new Error(
    `The pasted rows need a column for each of ${grid.keyLabels.join(", ")}, so nothing was pasted.`,
  );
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
  if (firstColumn + width > columns) {
    throw new Error(
      `${width} columns do not fit here, so nothing was pasted. Each row is for one combination of the parents.`,
    );
  }
  return {
    keyPlaces: [],
    numberPlaces: Array.from({ length: width }, (_, place) => [firstColumn + place, place]),
  };
}
