// A part of the page is {node, filter}. filter(matches) shows what a search finds, and returns how
// many things that is. `matches` tests a text, and is null when nothing is searched for.
/* global element, fill */
/* exported group, fixed, chooser, searchable */

// Parts may be false. During a search, one that finds nothing is hidden.
function group(name, ...parts) {
  const present = parts.flat().filter(Boolean).map((x) => x instanceof Node ? {node: x} : x);
  return {
    node: element(name, {}, present.map((part) => part.node)),
    filter(matches) {
      let found = 0;
      for (const part of present.filter((each) => each.filter)) {
        const count = part.filter(matches);
        part.node.hidden = Boolean(matches) && !count;
        found += count;
      }
      return found;
    },
  };
}

// One thing, which a search finds by its own words.
function fixed(node) {
  return {node, filter: (matches) => Number(!matches || matches(node.textContent.toLowerCase()))};
}

// Gives the test of an item for a search. An item's text is made once, when it is first needed.
function searchable(textOf) {
  const texts = new Map();
  return (matches) => (item) => {
    if (!matches) return true;
    if (!texts.has(item)) texts.set(item, textOf(item).toLowerCase());
    return matches(texts.get(item));
  };
}

// Shows the part that `make` gives for one of the items. A search moves to one that `count`s.
function chooser({label, items, nameOf, make, count}) {
  const body = element("div");
  const options = items.map((item) => element("option", {}, nameOf(item)));
  const select = element("select", {"aria-label": label, change: () => show()}, options);
  let part, search = null;

  function show() {
    part = make(items[select.selectedIndex]);
    part.filter(search);
    fill(body, part.node);
  }

  show();
  return {
    node: element("div", {},
      element("div.chooser", {}, items.length > 1 ? select : nameOf(items[0])), body),
    filter(matches) {
      const counts = items.map((item) => matches ? count(item, matches) : 1);
      search = matches;
      options.forEach((option, i) => option.disabled = !counts[i]);
      if (counts[select.selectedIndex] || !counts.some(Boolean)) {
        part.filter(matches);
      } else {
        select.selectedIndex = counts.findIndex(Boolean);
        show();
      }
      return counts.reduce((a, b) => a + b);
    },
  };
}
