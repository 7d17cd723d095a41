// The section on memory: for one account at a time, a chart, a flame graph and the sites.
/* global data, element, shape, fill, button, swatch, note, group, chooser, searchable, table,
   textColumn, sizeColumn, countColumn, timeChart, BYTES, flameGraph, levelsOf, holdersOf,
   holderText, holderPaths, riseOf, OTHER_COLOUR, siteLabel, placeView, ownerName, leftOut, size,
   counted, most, sum */
/* exported memorySection */

const MOST_SPANS = 3;
// Up once and down once is 2.
const STEADY_TRAVEL = 3;
const findsHolder = searchable(holderText);

function sumOfLayers(layers, slices) {
  return Array.from({length: slices}, (_, i) => sum(layers.map((layer) => layer.values[i])));
}

// Steady layers go at the bottom, then those that grow, and last those that would make both ragged.
function raggedness({values, rule}) {
  const travel = sum(values.map((value, i) => Math.abs(value - (values[i - 1] || 0))));
  return travel > STEADY_TRAVEL * most(values) ? 2 + travel : Number(Boolean(rule));
}

function unlistedLayer(account, holders) {
  const listed = sumOfLayers(holders, account.slices);
  const words = [account.has_pool && "pool slack", data.since_ns > 0 && "from before --since",
    account.holders.left_out > 0 && "sites left out"].filter(Boolean);
  return {
    name: words.join(", ") || "at no site", colour: "var(--slack)",
    values: levelsOf(account.allocated, account.slices).map((x, i) => Math.max(x - listed[i], 0)),
  };
}

// With `isWhole` they come to all that was allocated, whether or not its sites are on the page.
function memoryLayers(account, holders, isWhole) {
  const hasOwn = (holder) => holder.colour !== OTHER_COLOUR || holders.length === 1;
  const others = holders.filter((holder) => !hasOwn(holder));
  return [
    ...holders.filter(hasOwn).sort((a, b) => raggedness(a) - raggedness(b))
      .map((holder) => ({...holder, holder, name: `${holder.name} · ${holder.kind}`})),
    {name: counted(others.length, holders.some(hasOwn) ? "other site" : "site"),
      colour: OTHER_COLOUR, values: sumOfLayers(others, account.slices)},
    ...isWhole ? [unlistedLayer(account, holders)] : [],
  ].filter((layer) => layer.values.some(Boolean));
}

function growthSpans(account, holders, total) {
  const spans = holders.filter((holder) => holder.rule).map((holder) => ({
    ...riseOf(holder.values), tone: "warning",
    label: `${holder.rule}: ${holder.name}, to ${size(most(holder.values))}`,
  }));
  if ("finding" in account && total) {
    spans.unshift({...riseOf(total.values), tone: "warning", label: "growth: resident memory"});
  }
  return spans.slice(0, MOST_SPANS);
}

function legendEntry(layer, isOn, click) {
  const words = [swatch(layer.colour, layer.isLine), element("span", {}, layer.name)];
  if (!click) return element("span.entry", {}, words);
  const node = button("entry", click, words);
  node.setAttribute("aria-pressed", isOn);
  node.title = layer.isLine ? "Show or hide this line" : "Show this site alone";
  return node;
}

function memoryChart(account) {
  const isHost = account.device === null, {slices} = account;
  const chart = timeChart(`Memory over time: ${ownerName(account)}`);
  const legend = element("div.legend");
  const peak = most(levelsOf(account.allocated, slices));
  const total = {
    name: isHost ? "resident" : "the device's use, with contexts and other processes",
    colour: "var(--text)", isLine: true, values: levelsOf(account.total, slices),
  };
  // Where other processes fill the device, the line would flatten all else.
  let showsTotal = isHost || !peak || account.most_total < 1.5 * peak;
  let holders, isWhole, alone = null;

  function draw() {
    const layers = memoryLayers(account, holders, isWhole), isAll = isWhole && !alone;
    const line = isAll && showsTotal && account.most_total > 0 && total;
    const focused = [...legend.children].indexOf(document.activeElement);
    chart.show({
      ...account, height: 210, scale: BYTES, line,
      layers: alone ? layers.filter((layer) => layer.holder === alone) : layers,
      marks: isAll && peak ? [{ns: account.peak_ns, label: `peak: ${size(peak)} allocated`}] : [],
      spans: growthSpans(account, alone ? [alone] : holders, line),
    });
    const entries = layers.map(({holder, ...layer}) => legendEntry(layer, holder === alone,
      holder && (() => choose(holder === alone ? null : holder, showsTotal))));
    fill(legend, entries, isWhole && account.most_total > 0 &&
      legendEntry(total, Boolean(line), () => choose(null, !line)));
    if (focused >= 0) legend.children[focused].focus();
  }

  function choose(holder, withTotal) {
    [alone, showsTotal] = [holder, withTotal];
    draw();
  }

  return {
    node: element("div.panel", {}, element("h3", {}, "Over time, by site"), chart.node, legend,
      isHost && !account.has_heap &&
        note("For the heap's sites, record with ", element("code", {}, "culens run --host"), ".")),
    show(found, isUnfiltered) {
      [holders, isWhole, alone] = [found, isUnfiltered, null];
      draw();
    },
  };
}

function memoryFlame(account) {
  const graph = flameGraph("Flame graph of who holds memory");
  const libraries = element("input", {type: "checkbox", change: draw});
  const moments = ["peak", "end"].map((moment) =>
    element("input", {type: "radio", name: "moment", value: moment, change: draw}));
  let holders, isWhole;

  function draw() {
    const when = moments.find((input) => input.checked).value;
    const paths = holders.flatMap((holder) => holderPaths(holder, when, libraries.checked));
    const {slack, other} = account.unheld[when];
    const box = (name, bytes, colour) => ({steps: [{key: name, name}], bytes, colour});
    graph.show(!isWhole ? paths : [...paths,
      box("sites left out", account[when] - sum(paths.map((path) => path.bytes)), OTHER_COLOUR),
      box("pool slack", slack, "var(--slack)"),
      box(data.since_ns ? "from before --since" : "at no site", other, "var(--slack)")]);
  }

  moments[0].checked = true;
  return {
    node: element("div.panel", {},
      element("div.heading", {}, element("h3", {}, "Who holds it"), element("div.controls", {},
        moments.map((input) => element("label", {}, input, `at the ${input.value}`)),
        element("label", {}, libraries, "library frames"))),
      graph.node),
    show(found, isUnfiltered) {
      [holders, isWhole] = [found, isUnfiltered];
      draw();
    },
  };
}

function sparkline({values, colour, most: highest}) {
  const steps = values.map((value, i) =>
    value === values[i - 1] ? "" : `H${i}V${(1 - value / (highest || 1)).toFixed(2)}`);
  return shape("svg",
    {class: "spark", viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: "none"},
    shape("path", {d: `M0 1${steps.join("")}H${values.length}V1Z`, style: {fill: colour}}));
}

function sitesTable(account) {
  return table({
    title: "Sites", rows: holdersOf(account), textOf: holderText,
    columns: [
      textColumn("Site", (holder) => holder.name, (holder) => [swatch(holder.colour),
        holder.rule && element("span.badge.warning", {}, holder.rule), siteLabel(holder.stack)]),
      textColumn("Kind", (holder) => holder.pool ? `${holder.pool}'s pool` : holder.kind),
      textColumn("Over time", (holder) => holder.values.indexOf(most(holder.values)), sparkline),
      sizeColumn("Most", "most"), sizeColumn("At the peak", "peak"),
      sizeColumn("At the end", "end"), countColumn("Blocks left", "end_count"),
    ],
    open: (holder) => placeView(`By ${holder.call}, at`, holder.stack) ||
      note(`By ${holder.call}.`),
    footer: leftOut(account.holders.left_out, "smaller site", undefined, "memory --all"),
  });
}

function accountPart(account) {
  const holders = holdersOf(account), sites = sitesTable(account);
  const pictures = [memoryChart(account), holders.length > 0 && memoryFlame(account)]
    .filter(Boolean);
  const all = group("div", pictures.map((picture) => picture.node), sites);
  return {node: all.node, filter(matches) {
    const found = holders.filter(findsHolder(matches));
    pictures.forEach((picture) => picture.show(found, !matches));
    return all.filter(matches);
  }};
}

function accountName(account) {
  const use = `${size(account.most_total)} ${account.device === null ? "resident" : "in use"}`;
  const room = account.device !== null && account.capacity ? ` of ${size(account.capacity)}` : "";
  return ownerName(account) + (account.most_total ? `: at most ${use}${room}` : "");
}

function memorySection() {
  const {items, left_out: omitted} = data.accounts;
  if (!items.length) return [note("No memory was allocated.")];
  return [chooser({
    label: "Process and device", items, nameOf: accountName, make: accountPart,
    count: (account, matches) => holdersOf(account).filter(findsHolder(matches)).length,
  }), leftOut(omitted, "device or host of a process", "devices and hosts of processes", "memory")];
}
