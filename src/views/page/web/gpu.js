// The section on the GPU's time: for one device at a time, the verdict and a chart; and copies.
/* global data, element, swatch, note, fixed, chooser, table, textColumn, countColumn, sizeColumn,
   timeColumn, timeChart, SHARES, ownerName, leftOut, linesOf, sentence, percent, duration, sum,
   prose, windowNote */
/* exported gpuSection */

// From the bottom of the chart up. `spent` has keys of a usage.
const GPU_STATES = [
  {name: "working", spent: ["working"], colour: "var(--busy)"},
  {name: "between queued kernels", spent: ["queued"], colour: "var(--queued)"},
  {name: "pageable copies", spent: ["copying_pageable", "staging"],
    colour: "var(--series-4)"},
  {name: "idle: launches", spent: ["launching"], colour: "var(--launching)"},
  {name: "idle: synchronisation", spent: ["syncing"], colour: "var(--syncing)"},
  {name: "idle: other host work", spent: ["elsewhere"], colour: "var(--slack)"},
];

function usageLayers(usage) {
  const times = GPU_STATES.map(({spent}) =>
    usage.working.map((_, i) => sum(spent.map((key) => usage[key][i]))));
  const totals = usage.working.map((_, i) => sum(times.map((ns) => ns[i])) || 1);
  return GPU_STATES.map((state, n) =>
    ({...state, ns: sum(times[n]), values: times[n].map((ns, i) => ns / totals[i])}));
}

function devicePart({usage, device}) {
  const {verdict} = device, [, bound, reason] = verdict.message.match(/^(.*?): (.*)$/);
  const chart = timeChart(`GPU use over time: ${ownerName(usage)}`);
  const layers = usageLayers(usage).filter((layer) => layer.ns);
  const sliceAt = (ns) => (ns - usage.start_ns) / usage.slice_ns;
  const steady = {
    from: sliceAt(verdict.start_ns), to: sliceAt(verdict.end_ns),
    label: verdict.start_ns > usage.start_ns ? "judged, after the warm-up" : "judged",
  };
  chart.show({...usage, height: 150, scale: SHARES, layers, spans: verdict.fix ? [steady] : []});
  return fixed(element("div.panel", {},
    element("p.verdict", {}, element("b", {}, sentence(bound)), ": ", reason),
    verdict.fix && element("div.fix", {}, element("b", {}, "Fix"),
      element("p", {}, prose(sentence(verdict.fix)))),
    chart.node,
    element("div.legend", {}, layers.map((layer) => element("span.entry", {}, swatch(layer.colour),
      element("span", {}, layer.name, " ", element("span.faint", {}, duration(layer.ns))))))));
}

function deviceName({usage, device: {busy_ns: busy, idle_ns: idle, verdict}}) {
  return `${ownerName(usage)}: ${verdict.message.split(":")[0]}; busy for ` +
    `${percent(busy, busy + idle)} of ${duration(busy + idle)}, warm-up included`;
}

function copiesTable() {
  const nameOf = ({from, to}) => from ? `${from} to ${to}` : `memset of ${to}`;
  return table({
    title: "Copies and memsets", rows: data.profile.copies, textOf: nameOf, sortedBy: "Total",
    columns: [textColumn("Memory", nameOf), timeColumn("Total", "total_ns"),
      countColumn("Count", "count"), sizeColumn("Bytes", "bytes"),
      sizeColumn("Bandwidth", "bytes_per_second", "/s")],
  });
}

function gpuSection() {
  const items = data.usage.items.map((usage, i) => ({usage, device: data.profile.devices[i]}));
  const code = (text) => element("code", {}, text);
  if (!data.wanted_gpu_times) {
    return [element("p.panel", {}, "There are no GPU times here. To get them, record with ",
      code("culens run --gpu-times -- COMMAND"), " or ", code("culens profile -- COMMAND"), ".")];
  }
  return [
    windowNote("GPU times"),
    ...linesOf(data.profile_notices).map((line) => element("p.notice", {}, prose(sentence(line)))),
    !items.length ? element("p.panel", {}, "No work on a GPU was timed.") : chooser({
      label: "Process and GPU", items, nameOf: deviceName, make: devicePart,
      count: (item, matches) =>
        Number(matches(`${deviceName(item)} ${item.device.verdict.message}`.toLowerCase())),
    }),
    leftOut(data.usage.left_out, "device of a process", "devices of processes", "profile --all"),
    copiesTable(),
    data.most_cost_ns > 0 && note("culens's own cost on the host is estimated at " +
      `${duration(data.least_cost_ns)} to ${duration(data.most_cost_ns)}`,
    data.starting_ns > 0 && `; and ${duration(data.starting_ns)} to start CUPTI`, "."),
  ];
}
