// Numbers and sentences for people.
/* exported grouped, counted, size, duration, seconds, percent, sentence, linesOf, sum, most */

const GROUPED = new Intl.NumberFormat("en-US");

function grouped(number) {
  return GROUPED.format(number);
}

function counted(count, one, many = `${one}s`) {
  return `${grouped(count)} ${count === 1 ? one : many}`;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; unit++) value /= step;
  return `${value >= 100 ? grouped(Math.round(value)) : +value.toPrecision(3)} ${units[unit]}`;
}

function size(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

function duration(ns) {
  return scaled(ns, 1000, ["ns", "us", "ms", "s"]);
}

// A time since the recording began, with the digits that tell it from one `apart` ns away.
function seconds(ns, apart = 1e6) {
  const digits = Math.min(Math.max(Math.ceil(9 - Math.log10(apart) - 1e-9), 0), 9);
  return `${(ns / 1e9).toFixed(digits)} s`;
}

function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share && share < 0.1 ? "<0.1%" : `${share.toFixed(share && share < 10 ? 1 : 0)}%`;
}

// Only a plain first word gets a capital: "cuMemAlloc" and "culens" keep theirs.
function sentence(text) {
  return text.replace(/^(?!culens)[a-z](?=[a-z]*[ :])/, (letter) => letter.toUpperCase());
}

function linesOf(text) {
  return text.split("\n").filter(Boolean);
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

function most(numbers) {
  return numbers.reduce((highest, number) => Math.max(highest, number), 0);
}
