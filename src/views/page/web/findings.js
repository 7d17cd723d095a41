// The section on findings.
/* global data, element, fill, button, note, prose, searchable, excerpt, leadOf, stackView,
   stackText, timeChart, BYTES, holdersOf, ownerName, leftOut, linesOf, sentence, grouped, sum,
   fixed */
/* exported findingsSection */

const FIRST_FINDINGS = 10;

function findingChart(index) {
  const isIts = (holder) => holder.finding === index;
  const held = (each) => sum(holdersOf(each).filter(isIts).map((holder) => holder.most));
  const [account] = data.accounts.items.filter((each) => each.holders.items.some(isIts))
    .sort((a, b) => held(b) - held(a));
  if (!account) return null;
  const chart = timeChart("What this site holds over time");
  chart.show({...account, height: 84, scale: BYTES, layers: holdersOf(account).filter(isIts)});
  return element("div", {}, element("h4", {}, `Held there: ${ownerName(account)}`), chart.node);
}

function findingCard(finding) {
  const {severity, rule, places} = finding;
  const stacks = places.filter((place) => place.stack);
  const whole = element("div"), evidence = finding.evidence.replace(/^ {4}/gm, "").trimEnd();
  const open = () => fill(whole,
    stacks.map((place) => [element("h4", {}, place.label), stackView(place.stack)]));
  return element(`article.panel.finding.${severity}`, {tabindex: -1},
    element("h3", {}, element(`span.badge.${severity}`, {}, severity),
      element("span.rule", {}, rule), element("span.message", {}, prose(finding.message),
        finding.uncertain && " (uncertain: the recording has gaps)")),
    evidence && element("pre.evidence", {}, evidence),
    element("div.pair", {}, stacks.map((place) => excerpt(place.label, leadOf(place.stack))),
      findingChart(data.findings.items.indexOf(finding))),
    finding.advice && element("div.fix", {}, element("b", {}, "Fix"),
      element("div", {}, linesOf(finding.advice).map((x) => element("p", {}, prose(sentence(x)))))),
    element("footer", {},
      stacks.length > 0 &&
        element("details", {toggle: open}, element("summary", {}, "Every frame"), whole),
      element("span.faint", {}, "An example: ", element("code", {}, `culens explain ${rule}`))));
}

function findingText({severity, rule, message, evidence, advice, places}) {
  return [severity, rule, message, evidence, advice, ...places.map((x) => stackText(x.stack))]
    .join("\n");
}

function findingsList() {
  const finds = searchable(findingText), cards = element("div");
  const more = button("more", () => {
    const [first] = drawCards(5 * FIRST_FINDINGS);
    first.focus();
  });
  let found;

  function drawCards(count) {
    const drawn = cards.children.length, nodes = found.slice(drawn, drawn + count).map(findingCard);
    cards.append(...nodes);
    more.hidden = cards.children.length === found.length;
    fill(more, `Show more of the other ${grouped(found.length - cards.children.length)}`);
    return nodes;
  }

  return {node: element("div", {}, cards, more), filter(matches) {
    found = data.findings.items.filter(finds(matches));
    fill(cards);
    drawCards(FIRST_FINDINGS);
    return found.length;
  }};
}

function findingsSection() {
  const isClean = !data.errors && !data.warnings;
  return [
    isClean && element("p.panel.clean", {}, "No findings."),
    findingsList(),
    data.ranks && fixed(element("div.panel.ranks", {}, element("h3", {}, "Ranks"),
      element("pre.evidence", {}, data.ranks.trimEnd()))),
    leftOut(data.findings.left_out, "finding", undefined, "report --all"),
    ...linesOf(data.footnotes).map((line) => note(prose(sentence(line)))),
  ];
}
