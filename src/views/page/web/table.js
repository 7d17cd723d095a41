// A table that sorts, opens its rows and shows them a few at a time.
/* global element, fill, button, grouped, searchable, size, duration, percent */
/* exported table, countColumn, sizeColumn, timeColumn, shareColumn, textColumn */

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

// A column has a `title`, the `value` that it sorts by, and a `cell`. The first is the row's name.
function numberColumn(title, key, format) {
  const value = (row) => typeof key === "function" ? key(row) : row[key];
  const cell = (row) => value(row) ? format(value(row)) : element("span.faint", {}, "–");
  return {title, isNumber: true, value: (row) => value(row) || 0, cell};
}

function countColumn(title, key) {
  return numberColumn(title, key, grouped);
}

function sizeColumn(title, key, unit = "") {
  return numberColumn(title, key, (bytes) => size(bytes) + unit);
}

function timeColumn(title, key) {
  return numberColumn(title, key, duration);
}

function shareColumn(title, key, whole) {
  return numberColumn(title, key, (part) =>
    element("span.share", {style: {"--share": `${100 * part / whole}%`}}, percent(part, whole)));
}

function textColumn(title, value, cell = value) {
  return {title, value, cell};
}

function tableRow(columns, row, open) {
  const cells = columns.map((column) => column.cell(row));
  let opened = null;

  function toggle() {
    if (opened) opened.remove();
    opened = opened ? null
      : element("tr.opened", {}, element("td", {colspan: columns.length}, open(row)));
    if (opened) node.after(opened);
    cells[0].setAttribute("aria-expanded", Boolean(opened));
  }

  if (open) {
    cells[0] = button("opener", toggle, cells[0]);
    cells[0].setAttribute("aria-expanded", false);
  }
  const node = element("tr", {},
    cells.map((cell, i) => element(columns[i].isNumber ? "td.number" : "td", {}, cell)));
  return node;
}

// `sortedBy` is a column's title; without it the rows stay as they are given.
function table({title, columns, rows, textOf, open, sortedBy, footer}) {
  const shown = columns.filter(Boolean);
  const finds = searchable(textOf);
  const body = element("tbody"), count = element("span.count");
  const more = button("more", showMore);
  const heads = shown.map((column) => element(column.isNumber ? "th.number" : "th",
    {scope: "col"}, button("sorter", () => sort(column), column.title)));
  let found = rows, order = null, drawn = 0;

  function drawRows(howMany) {
    const nodes = found.slice(drawn, drawn + howMany).map((row) => tableRow(shown, row, open));
    body.append(...nodes);
    drawn += nodes.length;
    more.hidden = drawn === found.length;
    fill(more, `Show ${grouped(Math.min(found.length - drawn, MORE_ROWS))} more`);
    return nodes;
  }

  function showMore() {
    const [first] = drawRows(MORE_ROWS);
    if (more.hidden) (first.querySelector("button") || heads[0].firstChild).focus();
  }

  function draw() {
    if (order) {
      const {column: {value}, sign} = order;
      found = [...found].sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
    }
    drawn = 0;
    fill(body);
    fill(count, found.length < rows.length && `${grouped(found.length)} of `, grouped(rows.length));
    drawRows(FIRST_ROWS);
  }

  function sort(column) {
    const firstSign = column.isNumber ? -1 : 1;
    order = {column, sign: order && order.column === column ? -order.sign : firstSign};
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[shown.indexOf(column)]
      .setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    draw();
  }

  if (!rows.length) return footer;
  if (sortedBy) sort(shown.find((column) => column.title === sortedBy));
  else draw();
  return {
    node: element("div.panel", {}, element("h3", {}, title, count),
      element("div.scrolls", {}, element("table", {"aria-label": title},
        element("thead", {}, element("tr", {}, heads)), body)), more, footer),
    filter(matches) {
      found = rows.filter(finds(matches));
      draw();
      return found.length;
    },
  };
}
