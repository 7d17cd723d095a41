// Puts the sections together, with the search and the choice of theme.
/* global data, element, fill, group, counted, grouped, overview, findingsSection, memorySection,
   gpuSection, kernelsSection, hostSection, runSection */

const SECTIONS = [
  {id: "findings", title: "Findings", make: findingsSection},
  {id: "memory", title: "Memory", make: memorySection},
  {id: "gpu", title: "GPU", make: gpuSection},
  {id: "kernels", title: "Kernels", make: kernelsSection},
  {id: "host", title: "Host time", make: hostSection},
  {id: "run", title: "Run", make: runSection},
];
const TYPING_PAUSE_MS = 120;

function byId(id) {
  return document.getElementById(id);
}

function makeSection({id, title, make}) {
  const part = group("section", element("h2", {}, title), make());
  const count = element("span.count"), link = element("a", {href: `#${id}`}, title, count);
  part.node.id = id;
  return {node: part.node, link, filter(matches) {
    const found = part.filter(matches);
    fill(count, matches && grouped(found));
    link.hidden = Boolean(matches) && !found;
    return found;
  }};
}

// A thing is found if it has every word, in any letter case.
function setUpSearch(everything) {
  const box = byId("search");
  let timer;

  function search() {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = words.length ? (text) => words.every((word) => text.includes(word)) : null;
    const found = everything.filter(matches);
    byId("overview").hidden = Boolean(matches);
    fill(byId("found"), matches && `${counted(found, "match", "matches")} for “${box.value}”`);
  }

  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      search();
      scrollTo(0, 0);
    }, TYPING_PAUSE_MS);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    box.select();
    box.focus();
  });
  search();
}

function setUpTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)"), toggle = byId("theme");
  const root = document.documentElement;

  function choose(isDark) {
    root.dataset.theme = isDark ? "dark" : "light";
    fill(toggle, isDark ? "Light" : "Dark");
    toggle.setAttribute("aria-label", `Switch to the ${isDark ? "light" : "dark"} theme`);
  }

  toggle.addEventListener("click", () => choose(root.dataset.theme !== "dark"));
  prefersDark.addEventListener("change", () => choose(prefersDark.matches));
  choose(prefersDark.matches);
}

// The files are joined in the order of their names, so nothing may start before all have run.
addEventListener("DOMContentLoaded", () => {
  const sections = SECTIONS.map(makeSection), everything = group("div", sections);
  document.title = `${data.recordings.items[0].path} · culens`;
  setUpTheme();
  fill(byId("overview"), overview());
  fill(byId("contents"), sections.map((section) => section.link));
  fill(byId("sections"), everything.node);
  setUpSearch(everything);
});
