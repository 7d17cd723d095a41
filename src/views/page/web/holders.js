// Who holds an account's memory, in the terms of the charts.
/* global data, leadOf, frameName, wholePlace, stackText, most */
/* exported levelsOf, holdersOf, holderText, riseOf, holderPaths, OTHER_COLOUR */

const COLOURS = 10;
const OTHER_COLOUR = "var(--other)";

// From pairs of a slice and the bytes from there on, to a number for each slice.
function levelsOf(pairs, slices) {
  const values = new Array(slices).fill(0);
  for (let i = 0; i < pairs.length; i += 2) values.fill(pairs[i + 1], pairs[i], pairs[i + 2]);
  return values;
}

// Those that a finding is about come first, so they have colours of their own.
function holdersOf(account) {
  account.named = account.named || account.holders.items.map((holder, rank) => {
    const values = levelsOf(holder.levels, account.slices), {stack} = holder.stacks.items[0];
    return {
      ...holder, values, stack,
      name: frameName(leadOf(stack)),
      most: Math.max(most(values), holder.most_of_a_stack, holder.peak, holder.end),
      rule: "finding" in holder ? data.findings.items[holder.finding].rule : "",
      colour: rank < COLOURS ? `var(--series-${rank})` : OTHER_COLOUR,
    };
  });
  return account.named;
}

function holderText({kind, call, pool, rule, stacks}) {
  return [kind, call, pool, rule, ...new Set(stacks.items.map((x) => stackText(x.stack)))]
    .join("\n");
}

// The slices over which it rose to its most. A long rest near its first level is not yet the rise.
function riseOf(values) {
  const top = values.indexOf(most(values)), floor = values.slice(0, top + 1);
  for (let i = top; i--;) floor[i] = Math.min(floor[i], floor[i + 1]);
  const steps = [...floor.keys()].filter((i) => floor[i] > (floor[i - 1] || 0));
  const rests = steps.slice(1).map((step, n) => step - steps[n]);
  const usual = [...rests].sort((a, b) => a - b)[Math.floor((rests.length - 1) / 2)];
  const longRest = Math.max(4 * usual, (top - steps[0]) / 10);
  const low = floor[steps[0]] + (floor[top] - floor[steps[0]]) / 4;
  const last = rests.findLastIndex((rest, n) => rest > longRest && floor[steps[n]] <= low);
  return {from: steps[last + 1] || 0, to: top + 1};
}

// Frames outside the user's are left off: only some stacks have them, which would split the graph.
function stepsOf(stack, withLibraries) {
  const frames = stack ? stack.frames.map((number) => data.frames[number]) : [];
  const isShown = frames.map((frame, i) => Boolean(frame.user) || i === stack.lead);
  return frames.filter((_, i) => isShown[i] || (withLibraries && isShown.includes(true, i)))
    .reverse()
    .map((frame) => ({
      key: `${frame.function} ${frame.line ? wholePlace(frame) : frame.function ? "" : frame.file}`,
      ...frame.line && frame.function
        ? {name: frame.function, line: frame.line, file: frame.file.replace(/.*\//, "")}
        : {name: frameName(frame)},
      detail: `${frame.function} ${wholePlace(frame)}`,
    }));
}

// `when` is "peak" or "end". What stacks that were left out hold goes with the user's frames.
function holderPaths(holder, when, withLibraries) {
  const leaf = {key: holder.kind, name: holder.kind, detail: `by ${holder.call}`};
  const path = (steps, bytes) => ({steps: [...steps, leaf], bytes, colour: holder.colour});
  const parts = withLibraries ? holder.stacks.items.filter((part) => part[when]) : [];
  const rest = parts.reduce((bytes, part) => bytes - part[when], holder[when]);
  return [...parts.map((part) => path(stepsOf(part.stack, true), part[when])),
    path(stepsOf(holder.stack, false), rest)];
}
