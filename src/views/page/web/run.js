// The section on the run itself: its files, processes, failed calls and logs.
/* global data, element, note, fixed, table, textColumn, countColumn, timeColumn, overRecordings,
   siteLabel, stackText, placeView, frameName, leadOf, leftOut, seconds, sum */
/* exported runSection */

function keyColumn(title, key) {
  return textColumn(title, (row) => row[key]);
}

function runTable({title, list, columns, one, many, ...more}) {
  const isOfSeveral = data.recordings.items.length > 1;
  return table({
    title, rows: list.items, columns: [...columns, isOfSeveral && keyColumn("File", "path")],
    textOf: (row) => [...Object.values(row).filter((value) => typeof value === "string"), row.pid,
      stackText(row.stack)].join("\n"),
    footer: leftOut(list.left_out, one, many, "report --all"), ...more,
  });
}

function lastCalls({path, threads}) {
  return threads && fixed(element("div.panel", {},
    element("h3", {}, "Last calls, and calls in flight at the end",
      element("span.count", {}, path)),
    element("pre.evidence", {}, threads)));
}

function runSection() {
  const recordings = data.recordings.items, unkept = sum(recordings.map((x) => x.log_left_out));
  const failures = overRecordings("failures");
  return [
    recordings.length > 1 && runTable({
      title: "Recordings", list: data.recordings, one: "recording",
      columns: [keyColumn("Command", "command"), keyColumn("Host", "host"),
        timeColumn("Duration", "duration_ns"), keyColumn("Ending", "ending")],
    }),
    runTable({
      title: "Processes", list: overRecordings("processes"), one: "process", many: "processes",
      columns: [keyColumn("Command", "command"), data.ranks && keyColumn("Rank", "rank"),
        keyColumn("pid", "pid"),
        countColumn("Calls", "calls"), countColumn("Dropped", "dropped"),
        keyColumn("Ending", "ending")],
    }),
    ...recordings.map(lastCalls),
    runTable({
      title: "Failed calls", list: failures, one: "failure",
      open: (row) => placeView(`${row.call} at`, row.stack) || note("It has no stack."),
      columns: [
        textColumn("First from", (row) => frameName(leadOf(row.stack)), (x) => siteLabel(x.stack)),
        keyColumn("Function", "call"), keyColumn("Result", "result"), countColumn("Times", "count"),
        failures.items.some((row) => row.injected) && countColumn("Injected", "injected"),
        textColumn("First at", (row) => row.first_ns, (row) => seconds(row.first_ns)),
        keyColumn("In process", "pid")],
    }),
    runTable({
      title: "Logs of the driver and the libraries", list: overRecordings("log"), one: "line",
      open: (row) => element("pre.evidence", {}, row.message),
      columns: [keyColumn("Message", "message"), keyColumn("From", "api"),
        keyColumn("Level", "level"), countColumn("Times", "count")],
    }),
    leftOut(unkept, "line of the logs", "lines of the logs", "trace"),
    note("For every call on a timeline, open in Perfetto what ",
      element("code", {}, "culens export --format perfetto"), " writes."),
  ];
}
