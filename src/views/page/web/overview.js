// The top of the page: what ran, the main figures, and what keeps it from being the whole story.
/* global data, element, counted, grouped, duration, seconds, size, percent, linesOf, sentence,
   sum, prose, windowNote, isTrimmed */
/* exported overview */

const FIRST_NOTICES = 4;

function tile(section, label, value, detail, tone = "plain") {
  return element(`a.tile.${tone}`, {href: `#${section}`}, element("span.label", {}, label),
    element("b", {}, value), element("span.faint", {}, detail));
}

function findingsTile() {
  const {errors, warnings} = data, worst = errors ? "error" : "warning";
  if (!errors && !warnings) {
    return tile("findings", "Findings", "None", "no errors or warnings", "good");
  }
  const rules = data.findings.items.filter((x) => x.severity === worst).map((x) => x.rule);
  return tile("findings", "Findings", counted(errors || warnings, worst),
    errors && warnings ? `and ${counted(warnings, "warning")}` : [...new Set(rules)].join(", "),
    worst);
}

// Of the part that was judged, since a warm-up says little.
function gpuTile() {
  const verdicts = data.profile.devices.map((device) => device.verdict);
  if (!verdicts.length) return tile("gpu", "GPU has work", "–", "not timed");
  const bounds = new Set(verdicts.map((verdict) => verdict.message.split(":")[0]));
  return tile("gpu", "GPU has work",
    percent(sum(verdicts.map((x) => x.ns.gpu)), sum(verdicts.map((x) => x.end_ns - x.start_ns))),
    bounds.size > 1 ? `over ${verdicts.length} processes or devices` : [...bounds]);
}

function tiles() {
  const kernels = data.kernels.items.length + data.kernels.left_out;
  return element("div.tiles", {},
    findingsTile(),
    tile("memory", "Peak memory", size(data.most_on_a_device), "allocated on one GPU"),
    gpuTile(),
    tile("kernels", "Kernels", grouped(kernels), [counted(data.launches, "launch", "launches"),
      data.replays > 0 && `, ${counted(data.replays, "graph replay")}`,
      isTrimmed() && " in the window"]),
    tile("host", "Calls", grouped(data.call_count),
      `${grouped(data.failed)} failed, ${grouped(data.dropped)} dropped`));
}

function someOf(paths) {
  const more = paths.length - FIRST_NOTICES;
  return paths.slice(0, FIRST_NOTICES).join(", ") + (more > 0 ? ` and ${grouped(more)} more` : "");
}

// What several recordings have to say is said once.
function notices() {
  const recordings = data.recordings.items, paths = new Map();
  for (const {path, notices: text} of recordings) {
    for (const line of linesOf(text)) paths.set(line, [...paths.get(line) || [], path]);
  }
  const lines = [...paths].map(([line, of]) => element("p", {},
    of.length < recordings.length ? [`${someOf(of)}: `, prose(line)] : prose(sentence(line))));
  lines.unshift(...data.unread.items.map(({reason}) =>
    element("p", {}, "Not on this page: ", prose(reason))));
  if (data.unread.left_out) {
    lines.unshift(element("p", {},
      `${grouped(data.unread.items.length + data.unread.left_out)} files could not be read`));
  }
  const rest = lines.splice(FIRST_NOTICES);
  return lines.length > 0 && element("div.notice", {}, lines, rest.length > 0 &&
    element("details", {}, element("summary", {}, `${grouped(rest.length)} more`), rest));
}

function overview() {
  const [first] = data.recordings.items;
  const count = data.recordings.items.length + data.recordings.left_out;
  const started = new Date(first.started * 1000).toJSON();
  const facts = [
    first.path, first.host,
    first.started && started && started.replace(/T(.{8}).*/, " $1 UTC"),
    duration(first.duration_ns), first.ending,
    count > 1 && `and ${counted(count - 1, "more recording")}`,
    data.since_ns && `only from ${seconds(data.since_ns)} on`,
    data.has_chosen_pids && "only the processes of --pid"];
  return [element("h1", {}, first.command || first.path),
    element("p.facts", {}, facts.filter(Boolean).join(" · ")), tiles(),
    isTrimmed() ? windowNote("Launches, GPU times, lines and ranges", "Findings, memory and calls")
      : windowNote("GPU times, lines and ranges", "Findings, memory, launches and calls"),
    notices()];
}
