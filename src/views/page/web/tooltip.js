// One floating box, for whatever is pointed at or has the focus.
/* global element, fill */
/* exported showTooltip, hideTooltip */

const TOOLTIP_GAP = 14;
let tooltip = null;

// Beside that point of the window, on whichever side has room.
function showTooltip(x, y, ...children) {
  if (!tooltip) {
    tooltip = document.body.appendChild(element("div", {id: "tooltip", role: "status"}));
    addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
    addEventListener("wheel", hideTooltip, {passive: true});
  }
  fill(tooltip, children).hidden = false;
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const {clientWidth, clientHeight} = document.documentElement;
  const beside = (at, extent, room) => Math.max(4,
    at + TOOLTIP_GAP + extent < room ? at + TOOLTIP_GAP : at - TOOLTIP_GAP - extent);
  tooltip.style.left = `${beside(x, width, clientWidth)}px`;
  tooltip.style.top = `${beside(y, height, clientHeight)}px`;
}

function hideTooltip() {
  if (tooltip) tooltip.hidden = true;
}
