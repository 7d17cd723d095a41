// A flame graph, from the outermost frame down. It is given paths: each has `bytes`, a `colour`,
// and `steps` with a `key`, a `name` and a `detail`, and perhaps a `line` and a `file`.
/* global element, fill, note, showTooltip, hideTooltip, size, percent, counted */
/* exported flameGraph */

const FLAME_ROW = 23;
const NARROWEST_SHARE = 0.003;

function flameTree(paths) {
  const made = (step, parent, colour) => ({step, parent, colour, bytes: 0, children: new Map()});
  const root = made({name: "All"}, null, null);
  for (const {steps, bytes, colour} of paths.filter((path) => path.bytes)) {
    let box = root;
    root.bytes += bytes;
    for (const step of steps) {
      if (!box.children.has(step.key)) box.children.set(step.key, made(step, box, colour));
      box = box.children.get(step.key);
      box.bytes += bytes;
      if (box.colour !== colour) box.colour = null;
    }
  }
  return root;
}

// The rows of what is wide enough to see when `zoomed` fills the width, and how many are not.
function flameRows(zoomed) {
  const rows = [];
  let narrow = 0;

  function place(box, depth, left) {
    (rows[depth] = rows[depth] || []).push({box, depth, left, width: box.bytes / zoomed.bytes});
    for (const child of [...box.children.values()].sort((a, b) => b.bytes - a.bytes)) {
      if (child.bytes < zoomed.bytes * NARROWEST_SHARE) narrow++;
      else place(child, depth + 1, left);
      left += child.bytes / zoomed.bytes;
    }
  }

  for (let box = zoomed.parent; box; box = box.parent) rows.unshift([{box, left: 0, width: 1}]);
  rows.forEach(([cell], depth) => Object.assign(cell, {depth, isAbove: true}));
  place(zoomed, rows.length, 0);
  return {rows, narrow};
}

function flameNeighbour(rows, cell, key) {
  const row = rows[cell.depth], at = row.indexOf(cell);
  return {
    ArrowLeft: row[at - 1],
    ArrowRight: row[at + 1],
    ArrowUp: (rows[cell.depth - 1] || []).find((other) => other.box === cell.box.parent),
    ArrowDown: (rows[cell.depth + 1] || []).find((other) => other.box.parent === cell.box),
  }[key];
}

// Returns its node, and `show`, which takes the paths.
function flameGraph(label) {
  const node = element("div", {role: "group", "aria-label": label});
  let root, rows;

  function tell({step, bytes}, x, y) {
    showTooltip(x, y, element("b", {}, step.name, step.line && `:${step.line}`),
      element("div.faint", {}, step.detail),
      `${size(bytes)}, ${percent(bytes, root.bytes)} of all`);
  }

  // The graph is one stop for the Tab key, and the arrows move within it.
  function focus(cell) {
    node.querySelector("[tabindex='0']").tabIndex = -1;
    cell.node.tabIndex = 0;
    cell.node.focus();
    const {left, bottom} = cell.node.getBoundingClientRect();
    tell(cell.box, left, bottom - 8);
  }

  function press(event, cell) {
    if (event.key === "Escape") zoom(root).node.focus();
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    focus(flameNeighbour(rows, cell, event.key) || cell);
  }

  function draw(cell) {
    const {box} = cell, {name, line, file} = box.step;
    return cell.node = element(cell.isAbove ? "button.above" : "button", {
      type: "button", tabindex: -1,
      style: {
        left: `${100 * cell.left}%`, width: `${100 * cell.width}%`,
        top: `${cell.depth * FLAME_ROW}px`, "--colour": box.colour || "var(--shared)",
      },
      click: () => zoom(box).node.focus(),
      keydown: (event) => press(event, cell),
      pointermove: (event) => tell(box, event.clientX, event.clientY),
      pointerleave: hideTooltip, blur: hideTooltip,
    }, element("span.name", {}, name), line && element("span.at", {}, `:${line}`),
    element("span.rest", {}, file && ` ${file}`, " ", element("small", {}, size(box.bytes))));
  }

  function zoom(box) {
    const laid = flameRows(box);
    rows = laid.rows;
    hideTooltip();
    const style = {height: `${rows.length * FLAME_ROW}px`};
    fill(node, element("div.flame", {style}, rows.flat().map(draw)),
      note("Click a frame to zoom in, and one above it to zoom out.",
        laid.narrow > 0 && ` Too narrow to draw: ${counted(laid.narrow, "frame")}.`));
    const cell = rows.flat().find((each) => each.box === box);
    cell.node.tabIndex = 0;
    return cell;
  }

  return {node, show(paths) {
    root = flameTree(paths);
    if (root.bytes) zoom(root);
    else fill(node, note("Nothing is held then."));
  }};
}
