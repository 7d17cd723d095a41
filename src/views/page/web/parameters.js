// A kernel's parameters, as a tree of rows that open.
/* global element, fill, note, grouped, counted */
/* exported parameterTree, parameterText */

const OPEN_UP_TO = 12;

function innerFields(field) {
  return field.element ? [{...field.element, name: `[each of ${grouped(field.count)}]`}]
    : field.fields || [];
}

function parameterText(fields) {
  return fields.map((x) => `${x.name || ""} ${x.type || ""} ${parameterText(innerFields(x))}`)
    .join("\n");
}

// With a row for each hole between them, and up to `end`.
function withPadding(fields, end) {
  const rows = [];
  let reached = 0;
  for (const field of [...fields].sort((a, b) => a.offset - b.offset).concat({offset: end})) {
    if (field.offset > reached) {
      rows.push({name: "(padding)", offset: reached, size: field.offset - reached, isHole: true});
    }
    reached = Math.max(reached, field.offset + field.size);
    rows.push(field);
  }
  return rows.slice(0, -1);
}

// `base` is its parent's offset among all the parameters, which come to `whole` bytes.
function fieldRow(field, base, depth, whole) {
  const offset = base + field.offset, isPlain = field.element && !innerFields(field.element).length;
  const inner = isPlain ? [] : innerFields(field), share = (bytes) => `${100 * bytes / whole}%`;
  const cells = [
    element("span.name", {style: {"--depth": depth}},
      field.name || (field.base ? "(base)" : "(unnamed)")),
    element("span.type", {title: field.type || undefined},
      field.type, field.bit_size > 0 && ` : ${field.bit_size}`),
    element("span.number", {}, grouped(offset)), element("span.number", {}, grouped(field.size)),
    element("span.extent", {},
      element("span", {style: {"margin-left": share(offset), width: share(field.size)}}))];
  if (!inner.length) return element(field.isHole ? "div.field.hole" : "div.field", {}, cells);

  const rows = element("div");
  const open = () => rows.firstChild || fill(rows,
    withPadding(inner, field.element ? 0 : field.size)
      .map((each) => fieldRow(each, offset, depth + 1, whole)));
  const node = element("details", {toggle: open}, element("summary.field", {}, cells), rows);
  node.open = !depth && inner.length <= OPEN_UP_TO;
  return node;
}

function parameterTree({layout, has_variants: hasVariants, is_cut: isCut}) {
  const remarks = [
    isCut && note("Its fields are too many for the page; culens params on its binary has them."),
    hasVariants && note("Other kernels with this name have other parameters."),
    layout && layout.caveat && note(layout.caveat)];
  if (!layout) return isCut ? remarks : note("Its parameters were not recorded.");
  if (!layout.params.length) return [note("It has no parameters."), remarks];
  const named = layout.params.map((field, i) => ({...field, name: field.name || `arg${i}`}));
  const limit = layout.arch ? ` of the ${grouped(layout.limit)} that ${layout.arch} allows` : "";
  return [
    element("h4", {}, `${counted(named.length, "parameter")}, `,
      `${counted(layout.size, "byte")}${limit}`),
    element("div.tree", {},
      element("div.field.titles", {}, element("span.name", {}, "Name"), element("span", {}, "Type"),
        element("span.number", {}, "Offset"), element("span.number", {}, "Bytes")),
      withPadding(named, layout.size).map((field) => fieldRow(field, 0, 0, layout.size))),
    remarks];
}
