// What culens wrote into the page. A list has `items`, and the count of those `left_out`.
/* global counted, note, seconds */
/* exported data, ownerName, leftOut, overRecordings, windowNote, inWindow, inWholeRun, isTrimmed */

const data = JSON.parse(document.getElementById("data").textContent);

function ownerName({device, pid, rank, recording}) {
  const file = data.recordings.items.length > 1 ? ` of ${recording}` : "";
  const who = rank ? `${rank}, process ${pid}` : `process ${pid}${file}`;
  return `${device === null ? "Host" : `GPU ${device}`}, ${who}`;
}

function leftOut(count, one, many, command) {
  const where = command ? `; culens ${command} has them` : "";
  return count > 0 &&
    note(`Left out to keep the page small: ${counted(count, one, many)}${where}.`);
}

function windowName({from_ns: from, until_ns: until}) {
  const apart = Math.min(until - from || 1e6, 1e6);
  return `from ${seconds(from, apart)} ${until ? `to ${seconds(until, apart)}` : "on"}`;
}

// Launches are counted from the calls that --max-size has left.
function isTrimmed() {
  return data.recordings.items.some((each) => each.is_trimmed);
}

// This and the next two give nothing more unless --delay, --duration or --max-size made a window.
function windowNote(timed, others) {
  const recordings = data.recordings.items, chosen = recordings.filter((each) => each.window);
  const names = chosen.map((each) => windowName(each.window));
  const isCommon = chosen.length === recordings.length && new Set(names).size === 1;
  const spans = isCommon ? names[0] : names.map((x, i) => `${x} in ${chosen[i].path}`).join(", ");
  return chosen.length > 0 && note(`${timed} are only of the window ${spans}.`,
    others && ` ${others} are of ${wholeRun()}.`);
}

function inWindow(title) {
  return data.recordings.items.some((each) => each.window) ? `${title}, in the window` : title;
}

function inWholeRun(title) {
  return data.recordings.items.some((each) => each.window) ? `${title}, in ${wholeRun()}` : title;
}

function wholeRun() {
  return data.since_ns ? `the run from ${seconds(data.since_ns)} on` : "the whole run";
}

// Joins a list that each recording has.
function overRecordings(key) {
  const recordings = data.recordings.items;
  return {
    items: recordings.flatMap((each) => each[key].items.map((x) => ({...x, path: each.path}))),
    left_out: recordings.reduce((count, each) => count + each[key].left_out, 0),
  };
}
