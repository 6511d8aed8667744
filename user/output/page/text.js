// Numbers and untrusted names as text.

const LONGEST_TEXT = 2000;
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];
const GROUPED = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

// Spells out the characters that would be invisible, or would reorder the text around them.
function printable(text) {
  const kept = text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
  return kept.replace(UNPRINTABLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// At least three significant digits.
function formatNumber(number) {
  if (number >= 99.95) return GROUPED.format(number);
  return number.toPrecision(3);
}

function formatTime(ns) {
  const unit = TIME_UNITS.find(([size]) => ns >= size * 0.9995);
  if (unit) return `${formatNumber(ns / unit[0])} ${unit[1]}`;
  return ns ? `${Math.round(ns)} ns` : "0 s";
}

// A round time, as on an axis: no trailing zeros.
function formatTick(ns) {
  return formatTime(ns).replace(/(\.\d*[1-9])0+ |\.0+ /, "$1 ");
}

function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

function formatCount(count, noun) {
  return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

// Searches take plain text, since names are full of the characters that patterns reserve.
function containing(query) {
  const wanted = query.toLowerCase();
  return (text) => text.toLowerCase().includes(wanted);
}

function sum(items, amountOf) {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
