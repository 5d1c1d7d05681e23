// Reads numbers as people type them, and as spreadsheets show them.

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const MAY_HAVE_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;
const HAS_THOUSANDS = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;

// 0.25, 0,25, 25% and 1/4 are all one number. Text that is none, or could be two, gives NaN.
export function parseNumber(text) {
  text = text
    .replace(/[$€£¥]|(?<=\d)\s(?=\d{3}\b)/g, "")
    .trim()
    .replace("−", "-");
  if (text.endsWith("%")) return tidy(parseNumber(text.slice(0, -1)) / 100);
  const fraction = text.split("/");
  if (fraction.length === 2) return parseNumber(fraction[0]) / parseNumber(fraction[1]);
  if (MAY_HAVE_THOUSANDS.test(text)) return NaN;
  const plain = HAS_THOUSANDS.test(text) ? text.replaceAll(",", "") : text.replace(",", ".");
  return DECIMAL.test(plain) ? Number(plain) : NaN;
}

// Without the false digits that arithmetic on decimals leaves, as in 1 - 0.95.
export const tidy = (number) => Number(number.toPrecision(14));
