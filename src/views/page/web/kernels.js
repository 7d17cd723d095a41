// The section on kernels.
/* global data, element, note, table, textColumn, countColumn, sizeColumn, timeColumn, shareColumn,
   parameterTree, parameterText, placeView, stackText, leftOut, counted, duration, grouped,
   windowNote, isTrimmed */
/* exported kernelsSection */

function kernelText(kernel) {
  return [kernel.whole_name || kernel.name, kernel.symbol, stackText(kernel.stack),
    kernel.layout && parameterText(kernel.layout.params)].join("\n");
}

function kernelView(kernel) {
  const facts = [
    ["Name", kernel.whole_name || kernel.name],
    ["Symbol", kernel.symbol],
    ["Runs", kernel.runs && `from ${duration(kernel.min_ns)} to ${duration(kernel.max_ns)}; ` +
      `${grouped(kernel.in_graphs)} in graphs`],
  ].filter(([, value]) => value);
  return [
    element("dl", {}, facts.map(([key, value]) =>
      [element("dt", {}, key), element("dd", {}, value)])),
    parameterTree(kernel),
    placeView("First launched at", kernel.stack)];
}

function kernelsSection() {
  const {items: rows, left_out: omitted} = data.kernels, isTimed = data.profile.kernel_count > 0;
  const figures = isTimed ? [
    timeColumn("Total", "total_ns"), shareColumn("Share", "total_ns", data.profile.kernel_ns),
    countColumn("Runs", "runs"), timeColumn("Median", "median_ns"), timeColumn("p99", "p99_ns"),
  ] : [];
  return [
    isTrimmed() ? windowNote("Launches, times and runs")
      : isTimed && windowNote("Times and runs", "Launches"),
    !rows.length && !data.launches && !data.replays && note("No kernel was launched."),
    table({
      title: "By name", rows, textOf: kernelText, open: kernelView,
      sortedBy: isTimed ? "Total" : "Launches",
      columns: [textColumn("Name", (kernel) => kernel.name), ...figures,
        rows.some((kernel) => kernel.launches !== kernel.runs) &&
          countColumn("Launches", "launches"),
        sizeColumn("Parameters", "size")],
      footer: leftOut(omitted, "lesser kernel", undefined, isTimed ? "profile --all" : "trace"),
    }),
    data.replays > 0 && note("Launches count those into a capture, and leave out the kernels of ",
      `${counted(data.replays, "graph replay")}. `, isTimed ? "Runs have those." :
        ["To count those, record with ", element("code", {}, "culens run --gpu-times"), "."]),
    data.unnamed_launches > 0 &&
      note(`The kernel has no name in ${counted(data.unnamed_launches, "launch", "launches")}.`),
  ];
}
