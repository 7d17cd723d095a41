// The section on the host's time: by line, by call and by NVTX range.
/* global data, note, group, table, textColumn, countColumn, timeColumn, siteLabel, frameName,
   leadOf, stackText, placeView, leftOut, windowNote, inWindow, inWholeRun */
/* exported hostSection */

function rangesTable() {
  const nameOf = ({domain, name, mark}) =>
    `${domain && `${domain}: `}${name}${mark ? " (mark)" : ""}`;
  return table({
    title: inWindow("NVTX ranges, with the work launched inside them"),
    rows: data.profile.ranges, textOf: nameOf, sortedBy: "GPU",
    columns: [textColumn("Name", nameOf), timeColumn("GPU", "gpu_ns"),
      countColumn("Operations", "operations"), timeColumn("Host", "host_ns"),
      countColumn("Count", "count")],
    footer: leftOut(data.profile.ranges_left_out, "range", undefined, "profile --all"),
  });
}

function linesTable() {
  return table({
    title: inWindow("By line"), rows: data.lines.items, sortedBy: "Host",
    textOf: (line) => `${line.call}\n${stackText(line.stack)}`,
    open: (line) => placeView("One of its stacks", line.stack) ||
      note("These calls have no line, as in PyTorch's backward pass."),
    columns: [
      textColumn("Line", (line) => frameName(leadOf(line.stack)), (line) => siteLabel(line.stack)),
      textColumn("Mostly", (line) => line.call), timeColumn("Host", "host_ns"),
      countColumn("Calls", "calls"), timeColumn("Blocked", "wait_ns"),
      countColumn("Waits", "waits"), data.profile.operations > 0 && timeColumn("GPU", "gpu_ns")],
    footer: leftOut(data.lines.left_out, "line", undefined, "profile --all"),
  });
}

function callsTable() {
  return table({
    title: inWholeRun("By call"), rows: data.calls.items, textOf: (call) => call.name,
    sortedBy: "Total",
    columns: [textColumn("Function", (call) => call.name), timeColumn("Total", "total_ns"),
      timeColumn("Mean", (call) => call.timed && call.total_ns / call.timed),
      countColumn("Calls", "calls"), countColumn("Failed", "failed")],
    footer: leftOut(data.calls.left_out, "function", undefined, "report"),
  });
}

function hostSection() {
  return [!data.call_count && note("No call was made."), windowNote("Lines and ranges"),
    linesTable(), group("div.pair", callsTable(), rangesTable())];
}
