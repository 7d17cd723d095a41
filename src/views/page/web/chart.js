// Stacked areas over time. A plot has `start_ns`, `slice_ns` and `slices`; `layers`, from the
// bottom up, each with a `name`, a `colour` and `values`; and may have a `line` like them, `marks`
// at a time `ns`, and `spans` of slices `from` and `to`, each with a `label`.
/* global element, shape, fill, swatch, onResize, showTooltip, hideTooltip, seconds, size, most */
/* exported timeChart, BYTES, SHARES */

const MARGIN = {left: 66, right: 14, bottom: 24};
const LABEL_ROW = 20;
const LETTER_WIDTH = 7.2;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

const BYTES = {
  format: (bytes) => size(bytes),
  headroom: 1.03,
  step(highest, count) {
    const least = Math.max(highest / count, 1);
    const unit = 1024 ** Math.floor(Math.log2(least) / 10);
    return least / unit > 100 ? 2 ** Math.ceil(Math.log2(least)) : unit * roundStep(least / unit);
  },
};

const SHARES = {format: (share) => `${Math.round(share * 100)}%`, headroom: 1, step: () => 0.25};

function stackedTops(plot) {
  let below = new Array(plot.slices).fill(0);
  return plot.layers.map((layer) => below = below.map((base, i) => base + layer.values[i]));
}

function frameOf(plot, tops, width) {
  const labels = (plot.marks || []).length + (plot.spans || []).length;
  const top = 10 + labels * LABEL_ROW, bottom = top + plot.height;
  const highest = most([...tops, plot.line ? plot.line.values : []].map(most));
  const step = plot.scale.step(highest, plot.height / 36);
  const ceiling = step * Math.max(Math.ceil(highest * plot.scale.headroom / step - 1e-9), 1);
  const left = MARGIN.left, right = Math.max(width - MARGIN.right, left + 1);
  return {
    left, right, top, bottom, step, ceiling,
    x: (slice) => +(left + (right - left) * slice / plot.slices).toFixed(1),
    y: (value) => +(bottom - plot.height * value / ceiling).toFixed(1),
    sliceAt: (ns) => Math.min(Math.max((ns - plot.start_ns) / plot.slice_ns, 0), plot.slices),
  };
}

function axes(plot, frame) {
  const {left, right, bottom} = frame, span = plot.slices * plot.slice_ns, nodes = [];
  const apart = roundStep(span / Math.max((right - left) / 90, 2));
  for (let value = 0; value <= frame.ceiling; value += frame.step) {
    const y = frame.y(value);
    nodes.push(shape("path", {class: "grid", d: `M${left} ${y}H${right}`}),
      shape("text", {x: left - 8, y: y + 4, "text-anchor": "end"}, plot.scale.format(value)));
  }
  for (let n = Math.ceil(plot.start_ns / apart); n * apart <= plot.start_ns + span; n++) {
    const x = frame.x(frame.sliceAt(n * apart)), anchor = x > right - 20 ? "end" : "middle";
    nodes.push(shape("path", {class: "tick", d: `M${x} ${bottom}v4`}),
      shape("text", {x, y: bottom + 17, "text-anchor": anchor}, seconds(n * apart, apart)));
  }
  return nodes;
}

// The corners of a line that holds each value for its slice.
function corners(values, frame) {
  return values.flatMap((value, i) => [
    value !== values[i - 1] && `${frame.x(i)} ${frame.y(value)}`,
    value !== values[i + 1] && `${frame.x(i + 1)} ${frame.y(value)}`]).filter(Boolean);
}

function areas(plot, tops, frame) {
  return plot.layers.map((layer, i) => {
    const base = i ? tops[i - 1] : new Array(plot.slices).fill(0);
    const outline = [...corners(tops[i], frame), ...corners(base, frame).reverse()];
    return shape("path", {class: "area", d: `M${outline.join("L")}Z`, style: {fill: layer.colour}});
  });
}

// Each label has a row to itself, so that none can cover another.
function annotations(plot, frame) {
  const rowAt = (row) => frame.top - 8 - row * LABEL_ROW, marks = plot.marks || [];
  const label = (x, y, words) => {
    const fits = Math.max(Math.floor(frame.right / LETTER_WIDTH), 2);
    const text = words.length > fits ? `${words.slice(0, fits - 1)}…` : words;
    const start = Math.max(Math.min(x, frame.right - text.length * LETTER_WIDTH), 0);
    return shape("text", {x: start, y}, text);
  };
  return [
    marks.map((mark, row) => {
      const x = frame.x(frame.sliceAt(mark.ns)), y = rowAt(row);
      return shape("g", {class: "mark"},
        shape("path", {d: `M${x} ${y + 3}V${frame.bottom}`}), label(x, y, mark.label));
    }),
    (plot.spans || []).map((span, row) => {
      const from = frame.x(span.from), to = frame.x(span.to), y = rowAt(marks.length + row);
      return shape("g", {class: `span ${span.tone || ""}`},
        shape("path", {d: `M${from} ${y + 6}v-4H${to}v4`}), label(from, y - 2, span.label));
    })];
}

function readings(plot, slice) {
  const rows = [plot.line, ...[...plot.layers].reverse()].filter((x) => x && x.values[slice]);
  return [element("b", {}, seconds(plot.start_ns + slice * plot.slice_ns, plot.slice_ns)),
    element("div.readings", {}, rows.map((row) => [swatch(row.colour, row === plot.line),
      element("span", {}, row.name), element("span", {}, plot.scale.format(row.values[slice]))]))];
}

// Returns its node, and `show`, which takes a plot.
function timeChart(label) {
  const node = element("div.chart", {
    tabindex: 0, role: "img", "aria-label": `${label}. The arrow keys read its values.`,
    pointermove: point, pointerleave: leave, blur: leave, keydown: press,
  });
  let plot, frame, cursor, slice = 0;

  function draw() {
    const tops = stackedTops(plot);
    frame = frameOf(plot, tops, node.clientWidth);
    cursor = shape("path", {class: "cursor"});
    fill(node, shape("svg", {width: "100%", height: frame.bottom + MARGIN.bottom},
      axes(plot, frame), areas(plot, tops, frame),
      plot.line && shape("path",
        {class: "outline", d: `M${corners(plot.line.values, frame).join("L")}`}),
      annotations(plot, frame), cursor));
  }

  function read(wanted, y) {
    const box = node.getBoundingClientRect();
    slice = Math.min(Math.max(wanted, 0), plot.slices - 1);
    cursor.setAttribute("d", `M${frame.x(slice + 0.5)} ${frame.top}V${frame.bottom}`);
    showTooltip(box.left + frame.x(slice + 0.5), y || box.top + frame.top, readings(plot, slice));
  }

  function point(event) {
    const x = event.clientX - node.getBoundingClientRect().left;
    read(Math.floor(plot.slices * (x - frame.left) / (frame.right - frame.left)), event.clientY);
  }

  function press(event) {
    const stride = event.shiftKey ? 20 : 1;
    const moves = {ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity};
    if (!(event.key in moves)) return;
    event.preventDefault();
    read(slice + moves[event.key]);
  }

  function leave() {
    cursor.removeAttribute("d");
    hideTooltip();
  }

  onResize(node, draw);
  return {node, show(next) {
    plot = next;
    draw();
  }};
}
