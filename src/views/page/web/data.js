// What culens wrote into the page. A list has `items`, and the count of those `left_out`.
/* global counted, note */
/* exported data, ownerName, leftOut, overRecordings */

const data = JSON.parse(document.getElementById("data").textContent);

function ownerName({device, pid, recording}) {
  const file = data.recordings.items.length > 1 ? ` of ${recording}` : "";
  return `${device === null ? "Host" : `GPU ${device}`}, process ${pid}${file}`;
}

function leftOut(count, one, many, command) {
  const where = command ? `; culens ${command} has them` : "";
  return count > 0 &&
    note(`Left out to keep the page small: ${counted(count, one, many)}${where}.`);
}

// Joins a list that each recording has.
function overRecordings(key) {
  const recordings = data.recordings.items;
  return {
    items: recordings.flatMap((each) => each[key].items.map((x) => ({...x, path: each.path}))),
    left_out: recordings.reduce((count, each) => count + each[key].left_out, 0),
  };
}
