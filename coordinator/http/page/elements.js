// What every part of the page is made of. Text from the cluster only ever becomes a text node: the
// Content-Security-Policy refuses anything that would parse it as HTML.
import { addressOf } from "./address.js";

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

export function link(view, ...children) {
  const made = element("a", "link", ...children);
  made.href = addressOf(view);
  return made;
}

export const filterBy = (text) => ({ filter: `"${text}"` });
export const userLink = (user) => user && link(filterBy(user), span("name", user));
export const nodeLink = (node) => node && link({ node }, span("name", node));
export const jobLink = (job) => link({ job: job.id }, span("name", titleOf(job)));

// A group that was made for a job goes by that job.
export const viewOfGroup = ({ id, name, job }) => (job ? { job } : filterBy(name ?? id));

export function groupLink(group, ...more) {
  const hue = hueOf(group.id);
  const swatch = coloured(element("i", hue === undefined ? "swatch" : "swatch used"), hue);
  return link(viewOfGroup(group), swatch, span("name", titleOf(group)), ...more);
}

// The jobs, groups and nodes that a reason may name, by what it calls them.
let mentioned = new Map();

export function learnNames({ holders, groups, jobs, nodes }) {
  mentioned = new Map([
    ...[...holders.values(), ...groups].map((group) =>
      [`${group.job ? "job" : "group"} ${titleOf({ ...group, id: group.job ?? group.id })}`, viewOfGroup(group)]),
    ...jobs.toReversed().map((job) => [`job ${titleOf(job)}`, { job: job.id }]),
    ...nodes.map(({ name }) => [`node ${name}`, { node: name }]),
  ]);
}

// The pieces of a sentence, with links for those names. A name may have spaces in it.
export function linked(sentence) {
  const pieces = [];
  let done = 0;
  for (const { index, 0: noun } of (sentence ?? "").matchAll(/\b(?:job|group|node) /g)) {
    const rest = sentence.slice(index, index + 300);
    const ends = [...rest.matchAll(/[ ,;:)]|$/g)].map((end) => rest.slice(0, end.index));
    const name = index >= done && ends.findLast((text) => mentioned.has(text));
    if (!name) continue;
    const start = index + noun.length;
    pieces.push(sentence.slice(done, start), link(mentioned.get(name), name.slice(noun.length)));
    done = index + name.length;
  }
  return [...pieces, sentence?.slice(done)];
}

// A command as it could be typed into bash.
function quoted(word, place) {
  if (/^[\w@%+=:,./-]+$/.test(word) && (place || !word.includes("="))) return word;
  const unseen = /[\p{Cc}\p{Cf}]/gu;
  if (!word.match(unseen)) return `'${word.replaceAll("'", "'\\''")}'`;
  const escaped = (letter) =>
    ({ "\n": "\\n", "\t": "\\t" })[letter] ?? `\\U${letter.codePointAt(0).toString(16).padStart(8, "0")}`;
  return `$'${word.replace(/[\\']/g, "\\$&").replace(unseen, escaped)}'`;
}

export const command = (words, isCut) =>
  element("code", "", words.map(quoted).join(" ") + (isCut ? " …" : ""));

const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
export const number = (value) => NUMBERS.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const partOf = (part, all) => (part < all ? `${number(part)} of ` : "") + number(all);

export function amount(resource, value) {
  if (resource !== "memory" || value < 1024) return number(value);
  const power = Math.min(Math.floor(Math.log2(value) / 10), 5);
  return number(Math.round((value / 1024 ** power) * 10) / 10) + " KMGTP"[power];
}

export function length(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m` : `${seconds}s`;
}

export const duration = (from, to) => length(Date.parse(to) - Date.parse(from));

export function moment(text) {
  if (!text) return "";
  const time = new Date(text);
  const isToday = time.toDateString() === new Date().toDateString();
  return (isToday ? "" : `${time.toLocaleDateString("en-CA")} `) + time.toLocaleTimeString("en-GB");
}

export const amounts = (resources) =>
  Object.entries(resources).map(([name, value]) => `${name}=${amount(name, value)}`).join(", ");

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

export function assignColours({ nodes }) {
  const held = new Map();
  for (const { ids, shares } of nodes.flatMap((node) => Object.values(node.devices).flat()))
    for (const { holder, reserved } of shares)
      if (holder) held.set(holder, (held.get(holder) ?? 0) + reserved * ids.length);

  const groups = [...held].map(([id, devices]) => ({ id, slot: slots.get(id), devices }));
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

// Changes `old` until it is like `made`, and only where they differ. So focus, selected text and
// scrolling survive an update. Children with a key are matched by it, and others by their place.
export function patch(old, made) {
  if (old.nodeName !== made.nodeName) return old.replaceWith(made), made;
  if (old.nodeType === Node.TEXT_NODE) {
    // What is selected at the start of a text that grows stays selected.
    if (made.data.startsWith(old.data)) old.appendData(made.data.slice(old.length));
    else old.data = made.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...made.getAttributeNames()])) {
    const value = made.getAttribute(name);
    if (name === "tabindex" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = made.style.cssText; // the policy allows no other way
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const keyOf = (child, place) => child.dataset?.key ?? place;
  const before = new Map([...old.childNodes].map((child, place) => [keyOf(child, place), child]));
  arrange(old, [...made.childNodes].map((child, place) => {
    const known = before.get(keyOf(child, place));
    return known ? patch(known, child) : child;
  }));
  return old;
}

// To move an element would take the focus from it, so the others move around that one.
function arrange(container, children) {
  const kept = new Set(children);
  for (const child of [...container.childNodes]) if (!kept.has(child)) child.remove();
  let next = container.firstChild;
  for (const child of children) {
    if (child === next || (child.parentNode && child.contains(document.activeElement))) next = child.nextSibling;
    else container.insertBefore(child, next);
  }
}

export function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

// Makes the container's children show `items`. `make` is called only for those that differ from
// last time, so that a large cluster costs little.
const shown = new WeakMap();

export function show(container, items, make, keyOf = (item, place) => item.id ?? place) {
  const before = shown.get(container) ?? new Map();
  const after = new Map(items.map((item, place) => {
    const [key, text] = [keyOf(item, place), JSON.stringify(item)];
    const old = before.get(key);
    if (old?.text === text) return [key, old];
    return [key, { text, child: old ? patch(old.child, make(item)) : make(item) }];
  }));
  arrange(container, [...after.values()].map(({ child }) => child));
  shown.set(container, after);
}

// The same for a section's items, with a count of the whole and a word for when there are none.
export function showSection(id, { items, make, keyOf, count, empty }) {
  const section = document.getElementById(id);
  section.querySelector(".count").textContent = count;
  section.dataset.empty = items.length ? "" : empty;
  show(section.querySelector(".items"), items, make, keyOf);
}

// `columns` has, for each heading, a class and what gives an item's content. On a phone there is
// no row of headings, and each cell shows its own.
export function row(columns, item) {
  return element("tr", "", ...Object.entries(columns).map(([heading, [className, content]]) => {
    const cell = element("td", className, ...[content(item)].flat());
    cell.dataset.label = heading;
    return cell;
  }));
}

export const headings = (columns) =>
  element("tr", "", ...Object.entries(columns).map(([heading, [className]]) => element("th", className, heading)));

// For the page of a job or node.

export function panel(title, note, ...children) {
  const heading = div("heading", element("h2", "", title), span("count", note));
  return keyed(title, element("section", "", heading, ...children));
}

export const table = (columns, items, keyOf) =>
  div("scroll list", element("table", "",
    element("thead", "", headings(columns)),
    element("tbody", "", ...items.map((item) => keyed(keyOf(item), row(columns, item))))));

// Those without a value are left out.
export const facts = (entries) =>
  element("dl", "", ...Object.entries(entries)
    .map(([name, value]) => [name, [value].flat().filter((part) => part || part === 0)])
    .filter(([, parts]) => parts.length)
    .map(([name, parts]) => keyed(name, div("", element("dt", "", name), element("dd", "", ...parts)))));

export const joined = (parts) => parts.flatMap((part, place) => (place ? [", ", part] : [part]));
