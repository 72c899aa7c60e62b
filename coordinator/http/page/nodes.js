// The nodes: a row of devices for each, or, when there are many, a map of small tiles.
import { addressOf } from "./address.js";
import {
  amount, badge, bar, coloured, div, element, groupLink, hueOf, link, nodeLink, number, partOf, show,
  showSection, sized, span, titleOf, viewOfGroup,
} from "./elements.js";

const MOST_ROWS = 48; // unless the viewer asks for rows
const MOST_WIDE_TILES = 300;
const NAMED_HOLDERS = 10;
const NODE_LABEL = "gangway/node";

const byName = new Intl.Collator("en", { numeric: true }).compare;
let described = new Map(); // the nodes that are shown, by name

export const labelsOf = (node) =>
  Object.entries(node.labels)
    .filter(([key]) => key !== NODE_LABEL)
    .map(([key, value]) => `${key}=${value ?? ""}`);

function describeShare(share, holders, dims) {
  const holder = holders.get(share.holder);
  return { ...share, holder, hue: hueOf(holder?.id), dim: dims(holder) };
}

// All that a node's element shows, or null if the filter leaves the node out. When the node is
// shown only for a group that matches, the other groups on it are dimmed.
function describeNode(node, { holders, filter, nodesOfMatches }) {
  const drained = node.drains.length ? "drained" : "";
  const matches = filter.matches(node.name, node.state, drained, ...labelsOf(node));
  const dims = (holder) => !matches && !(holder && filter.matchesGroup(holder));
  const sets = Object.entries(node.devices).map(([resource, runs]) =>
    runs.map(({ ids, shares }) => ({
      resource,
      ids,
      shares: shares.map((share) => describeShare(share, holders, dims)),
    })),
  );
  const holdsMatch = () => sets.flat().some(({ shares }) => shares.some(({ dim }) => !dim));
  if (!matches && !nodesOfMatches.has(node.name) && !holdsMatch()) return null;
  return { ...node, devices: sets };
}

function nodeTip(node) {
  return [
    div("title", span("name", node.name), badge(node.state)),
    node.reason && div("", node.reason),
    div("faint", labelsOf(node).join("  ")),
    ...Object.entries(node.resources).map(([name, { total, reserved, used }]) =>
      div("pair", span("name", name), span("faint",
        `${amount(name, used)} used · ${amount(name, reserved)} reserved · ${amount(name, total)}`)),
    ),
  ];
}

function deviceTip({ resource, ids, shares }, drain) {
  const shareLine = ({ holder, reserved, used }) =>
    div("pair",
      holder
        ? groupLink(holder, span("faint", holder.user))
        : span("", "other groups, or being released"),
      span("faint", `${number(used)} used · ${number(reserved)} reserved`));
  return div("device-tip",
    div("title", span("name", `${resource} ${ids.join(", ")}`), !shares.length && span("faint", "free")),
    drain && div("", drain.reason ? `drained: ${drain.reason}` : "drained"),
    ...shares.map(shareLine));
}

function shareParts({ holder, hue, dim, reserved, used }) {
  return [["used", used], ["reserved", reserved - used]]
    .filter(([, fraction]) => fraction > 1e-9)
    .map(([kind, fraction]) => {
      const part = coloured(sized(dim ? `${kind} dim` : kind, fraction), hue);
      if (holder) part.dataset.view = addressOf(viewOfGroup(holder));
      return part;
    });
}

const drainOf = (node, run) =>
  node.drains.find(({ resource, device }) => resource === run.resource && run.ids.includes(device));

function makeCell(node, run) {
  const cell = div(drainOf(node, run) ? "device drained" : "device", ...run.shares.flatMap(shareParts));
  if (run.ids.length > 1) cell.style.flexGrow = run.ids.length;
  Object.assign(cell.dataset, { resource: run.resource, ids: run.ids });
  return cell;
}

// A cell for each device. On the smallest tiles, a run that one group holds whole is one cell.
function makeCells(node, run) {
  const isPlain = run.shares.every(({ reserved, used }) => reserved === 1 && used % 1 === 0);
  if (node.form === "speck" && isPlain && !node.drains.length) return [makeCell(node, run)];
  return run.ids.map((id) => makeCell(node, { ...run, ids: [id] }));
}

function makeDevices(node) {
  const makeSet = (runs) =>
    div(runs[0]?.resource === "GPU" ? "set" : "set minor",
      ...runs.flatMap((run) => makeCells(node, run)));
  return div("devices", ...node.devices.map(makeSet));
}

function makeUsage(node, resource) {
  const usage = node.resources[resource];
  if (!usage) return div("usage");
  const figures = `${amount(resource, usage.reserved)} / ${amount(resource, usage.total)}`;
  return div("usage", div("pair faint", span("", resource), span("", figures)), bar(usage));
}

function makeNote(node) {
  if (node.reason) return div("note", badge(node.state), span("faint", node.reason));
  const holders = node.devices.flat().flatMap(({ shares }) => shares.map(({ holder }) => holder));
  const titles = new Set(holders.filter(Boolean).map(titleOf));
  return div("note", span("faint", [...titles].join(", ")));
}

function makeRow(node) {
  return [
    div("who", nodeLink(node.name), span("faint", labelsOf(node).join(" "))),
    makeDevices(node),
    makeUsage(node, "CPU"),
    makeUsage(node, "memory"),
    makeNote(node),
  ];
}

function makeTile(node) {
  const usages = [node.resources.CPU, node.resources.memory].filter(Boolean);
  return [node.devices.length > 0 && makeDevices(node), div("bars", ...usages.map(bar))];
}

function makeNode(node) {
  const isRow = node.form === "row";
  const made = isRow ? div("", ...makeRow(node)) : link({ node: node.name }, ...makeTile(node));
  made.className = `node ${node.state.toLowerCase()}`;
  made.dataset.name = node.name;
  made.dataset.view = addressOf({ node: node.name });
  if (!isRow) made.ariaLabel = `${node.name}, ${node.state}`;
  return made;
}

function showLargestHolders(nodes) {
  const held = new Map();
  for (const { resource, ids, shares } of nodes.flatMap((node) => node.devices.flat()))
    for (const { holder, reserved, dim } of resource === "GPU" ? shares : [])
      if (holder && !dim) held.set(holder, (held.get(holder) ?? 0) + reserved * ids.length);
  const largest = [...held].sort((a, b) => b[1] - a[1]).slice(0, NAMED_HOLDERS);
  const items = largest.map(([holder, gpus]) => ({ holder, gpus, hue: hueOf(holder.id) }));
  if (held.size > items.length) items.push({ more: held.size - items.length });
  show(document.querySelector("#nodes .holders"), items, ({ holder, gpus, more }) =>
    more ? span("faint", `and ${number(more)} more`) : groupLink(holder, span("faint", number(gpus))),
    ({ holder }) => holder?.id);
}

// `layout` is "rows", "map", or null to choose by the number of nodes.
export function showNodes(overview, found, filter, layout) {
  const matching = filter.isSet ? found.groups.filter(filter.matchesGroup) : [];
  const nodesOfMatches = new Set(matching.flatMap((group) => group.nodes));
  const nodes = overview.nodes
    .map((node) => describeNode(node, { holders: overview.holders, filter, nodesOfMatches }))
    .filter(Boolean)
    .sort((a, b) => !a.devices.length - !b.devices.length || byName(a.name, b.name));

  layout ??= nodes.length > MOST_ROWS ? "map" : "rows";
  const many = nodes.length > MOST_WIDE_TILES;
  const tile = many ? "speck" : "tile";
  document.getElementById("nodes").className = many ? `${layout} many` : layout;
  for (const button of document.querySelectorAll("#nodes .switch button"))
    button.setAttribute("aria-pressed", button.value === layout);

  const { ALIVE, SUSPECT, DRAINING } = overview.status.nodes;
  const dead = overview.nodes.filter((node) => node.state === "DEAD").length;
  const all = ALIVE + SUSPECT + DRAINING + dead;
  described = new Map(nodes.map((node) => [node.name, node]));
  showLargestHolders(nodes);
  showSection("nodes", {
    items: nodes.map((node) => ({ ...node, form: layout === "map" ? tile : "row" })),
    make: makeNode,
    keyOf: ({ name }) => name,
    count: partOf(nodes.length, all),
    empty: all ? "No node matches." : "No node has joined. Run “gangway start --address HEAD” on one.",
  });
}

// Shows what is known of the node or device under the pointer, beside it and inside the window.
export function followPointer(event) {
  const tip = document.getElementById("tip");
  const node = event.pointerType === "mouse" && described.get(event.target.closest(".node")?.dataset.name);
  tip.hidden = !node;
  if (!node) return;
  const { resource, ids } = event.target.closest(".device")?.dataset ?? {};
  const whole = node.devices.flat().find((run) => run.resource === resource && run.ids.includes(ids.split(",")[0]));
  const run = whole && { ...whole, ids: ids.split(",") };
  tip.replaceChildren(...[...nodeTip(node), run && deviceTip(run, drainOf(node, run))].filter(Boolean));
  const { clientX: x, clientY: y } = event;
  const fitsBelow = y + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(x + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${fitsBelow ? y + 18 : Math.max(8, y - 12 - tip.offsetHeight)}px`;
}
