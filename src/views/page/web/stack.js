// Stacks, and the source around their lines.
/* global data, element, note, counted */
/* exported leadOf, frameName, wholePlace, siteLabel, stackText, excerpt, stackView,
   placeView */

function leadOf(stack) {
  return stack && data.frames[stack.frames[stack.lead]];
}

function wholePlace(frame) {
  return frame.line ? `${frame.file}:${frame.line}` : frame.file;
}

function briefPlace(frame) {
  return wholePlace(frame).replace(/.*\//, "");
}

// A line where there is one. Else the function, less the namespaces that lead up to its class.
function frameName(frame) {
  if (!frame) return "(no stack)";
  if (frame.line || !frame.function) return briefPlace(frame);
  return frame.function.replace(/^(\w+::)+(?=\w+::)/, "");
}

function lineText(frame) {
  return frame && frame.source ? frame.source.lines[frame.line - frame.source.first].trim() : "";
}

function siteLabel(stack) {
  const frame = leadOf(stack);
  if (!frame) return element("span.faint", {}, frameName(frame));
  const more = frame.line ? lineText(frame) || frame.function : frame.function && frame.file;
  return [element("span.place", {}, frameName(frame)), " ", element("span.faint", {}, more)];
}

function stackText(stack) {
  const frames = stack ? stack.frames.map((number) => data.frames[number]) : [];
  return [lineText(leadOf(stack)), ...frames.map((x) => `${x.function} ${wholePlace(x)}`)]
    .join("\n");
}

function excerpt(label, frame) {
  if (!frame || !frame.source) return null;
  const {first, lines, changed} = frame.source;
  const indents = lines.filter((line) => line.trim()).map((line) => line.search(/\S/));
  const indent = Math.min(...indents);
  return element("figure.source", {},
    element("figcaption", {}, label && element("b", {}, label, " "), wholePlace(frame),
      changed && element("span.stale", {}, " modified since the recording")),
    element("pre", {}, lines.map((line, i) =>
      element(first + i === frame.line ? "mark.line" : "span.line", {},
        element("span.number", {}, first + i), element("span", {}, line.slice(indent))))));
}

function stackView(stack) {
  const rows = stack.frames.map((number) => data.frames[number]).map((frame) =>
    element(frame.user ? "li.user" : "li", {}, frame.function, " ",
      element("span.faint", {}, wholePlace(frame))));
  return [element("ol.stack", {}, rows),
    stack.left_out > 0 && note(`${counted(stack.left_out, "more frame")} left out.`)];
}

// What a row of a table opens to.
function placeView(label, stack) {
  if (!stack) return null;
  return element("div.pair", {},
    element("div", {}, element("h4", {}, label), stackView(stack)), excerpt("", leadOf(stack)));
}
