// What every part of the page is made of. Text from the cluster only ever becomes a text node: the
// Content-Security-Policy refuses anything that would parse it as HTML.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export const span = (className, ...children) => element("span", className, ...children);
export const div = (className, ...children) => element("div", className, ...children);

export const titleOf = (thing) => thing.name ?? thing.id.slice(0, 12);
export const badge = (state) => span(`badge ${state.toLowerCase()}`, state.replaceAll("_", " "));

// Clicking it filters the page by `text`.
export function link(text, ...children) {
  const made = element("button", "link", ...children);
  made.dataset.filter = text;
  return made;
}

const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
export const number = (value) => NUMBERS.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const partOf = (part, all) => (part < all ? `${number(part)} of ` : "") + number(all);

export function amount(resource, value) {
  if (resource !== "memory" || value < 1024) return number(value);
  const power = Math.min(Math.floor(Math.log2(value) / 10), 5);
  return number(Math.round((value / 1024 ** power) * 10) / 10) + " KMGTP"[power];
}

export function duration(from, to) {
  const seconds = Math.max(0, Math.floor((Date.parse(to) - Date.parse(from)) / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m` : `${seconds}s`;
}

export function sized(className, fraction) {
  const part = element("i", className);
  part.style.width = `${100 * fraction}%`;
  return part;
}

export const bar = ({ total, reserved, used }) =>
  div("bar", sized("used", used / total), sized("reserved", (reserved - used) / total));

// A group keeps its colour while it holds devices. New ones, the largest first, each get the colour
// that covers the fewest devices.
const HUES = [255, 55, 155, 315, 200, 15, 95, 285, 130, 345];
let slots = new Map();

export function assignColours({ holders, nodes }) {
  const groups = holders.map(({ id }) => ({ id, slot: slots.get(id), devices: 0 }));
  for (const { ids, shares } of nodes.flatMap((node) => Object.values(node.devices).flat()))
    for (const { holder, reserved } of shares)
      if (holder !== null) groups[holder].devices += reserved * ids.length;

  const covered = HUES.map(() => 0);
  const isNew = (group) => group.slot === undefined;
  for (const group of groups.sort((a, b) => isNew(a) - isNew(b) || b.devices - a.devices)) {
    group.slot ??= covered.indexOf(Math.min(...covered));
    covered[group.slot] += group.devices;
  }
  slots = new Map(groups.map(({ id, slot }) => [id, slot]));
}

export const hueOf = (id) => HUES[slots.get(id)];

export function coloured(target, hue) {
  if (hue !== undefined) {
    target.classList.add("held");
    target.style.setProperty("--hue", hue);
  }
  return target;
}

// Makes the container's children show `items`, with `make` called only for those that differ from
// last time. So a large cluster costs little, and hovering, focus and selected text survive.
const shown = new WeakMap();

export function show(container, items, make) {
  const before = shown.get(container) ?? new Map();
  const after = new Map();
  for (const item of items) {
    let key = JSON.stringify(item);
    while (after.has(key)) key += "+";
    after.set(key, before.get(key) ?? make(item));
  }
  for (const [key, child] of before) if (!after.has(key)) child.remove();
  let next = container.firstChild;
  for (const child of after.values()) {
    if (child === next) next = next.nextSibling;
    else container.insertBefore(child, next);
  }
  shown.set(container, after);
}

// The same for a section's items, with a count of the whole and a word for when there are none.
export function showSection(id, { items, make, count, empty }) {
  const section = document.getElementById(id);
  section.querySelector(".count").textContent = count;
  section.dataset.empty = items.length ? "" : empty;
  show(section.querySelector(".items"), items, make);
}
