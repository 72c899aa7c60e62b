// Everything but the nodes: the totals, the queue, groups, jobs and events.
import {
  amount, badge, bar, coloured, counted, div, duration, element, hueOf, link, number, partOf,
  show, showSection, span, titleOf,
} from "./elements.js";

const FIRST_RESOURCES = ["GPU", "CPU", "memory"];
const SHOWN_RESOURCES = 6;
const NAMED_NODES = 8;

const sum = (counts) => counts.reduce((a, b) => a + b, 0);
const cell = (className, ...children) => element("td", className, ...children);

function groupLink({ id, name, hue }) {
  const swatch = element("i", hue === undefined ? "swatch" : "swatch used");
  return link(name ?? id, coloured(swatch, hue), span("name", titleOf({ id, name })));
}

function makeResourceTotal({ resource, usage }) {
  const { total, reserved, used } = usage;
  return div("total",
    div("label", `${resource === "memory" ? "Memory" : resource} reserved`),
    div("figure", amount(resource, reserved), span("faint", ` of ${amount(resource, total)}`)),
    bar(usage),
    div("faint", `${amount(resource, used)} used · ${amount(resource, total - reserved)} free`));
}

// The first state is the usual one; the others are named only while something is in them.
function makeStateTotal({ label, states }) {
  const [[usual, count], ...others] = Object.entries(states);
  const badges = others.filter(([, n]) => n).map(([state, n]) =>
    link(state, span(`badge ${state.toLowerCase()}`, `${number(n)} ${state}`)));
  return div("total",
    div("label", label),
    div("figure", number(count), span("faint", ` ${usual.toLowerCase()}`)),
    div("badges", ...badges));
}

export function showTotals({ status, nodes }) {
  const present = Object.keys(status.resources);
  const resources = new Set([...FIRST_RESOURCES.filter((r) => present.includes(r)), ...present]);
  const { CREATED, PENDING, PREPARED, RESCHEDULING } = status.groups;
  const DEAD = nodes.filter((node) => node.state === "DEAD").length;
  const totals = [
    ...[...resources].slice(0, SHOWN_RESOURCES)
      .map((resource) => ({ resource, usage: status.resources[resource] })),
    { label: "Nodes", states: { ...status.nodes, DEAD } },
    { label: "Groups", states: { CREATED, PENDING, PREPARED, RESCHEDULING } },
    { label: "Jobs", states: { RUNNING: status.jobs.RUNNING, PENDING: status.jobs.PENDING } },
  ];
  show(document.getElementById("totals"), totals, (total) =>
    total.resource ? makeResourceTotal(total) : makeStateTotal(total));
}

function makeDemand({ group, count, shape, strategy, priority, scheduling_state, reason }) {
  const terms = [group.user, strategy, priority && `priority ${priority}`].filter(Boolean);
  return element("li", "",
    div("pair",
      span("first", groupLink(group), count > 1 && span("faint", `and ${number(count - 1)} like it`)),
      badge(scheduling_state)),
    div("terms", element("code", "", shape), span("faint", terms.join(" · "))),
    div("reason", reason));
}

export function showQueue({ status, groups }, filter) {
  const demands = status.demands.map((demand) => {
    const { id, name, user, state } =
      groups.find(({ id }) => id === demand.first) ?? { id: demand.first };
    return { ...demand, group: { id, name, user, state, hue: hueOf(id) } };
  });
  const items = demands.filter(({ group, scheduling_state, shape }) =>
    filter.matches(group.id, group.name, group.user, group.state, scheduling_state, shape));
  const all = sum(demands.map(({ count }) => count)) + status.other_waiting;
  showSection("queue", {
    items,
    make: makeDemand,
    count: all ? partOf(sum(items.map(({ count }) => count)), all) : "",
    empty: all ? "Nothing at the front of the queue matches." : "Nothing waits.",
  });
}

function makeGroup(group) {
  const named = group.nodes.slice(0, NAMED_NODES).join(", ");
  const others = group.nodes.length - NAMED_NODES;
  const nodes = others > 0 ? `${named} and ${number(others)} more` : named;
  const held = (name) => cell("number", group.resources[name] ? amount(name, group.resources[name]) : "");
  return element("tr", "",
    cell("", groupLink(group)),
    cell("", badge(group.state)),
    cell("", group.user && link(group.user, span("name", group.user))),
    cell("faint", group.strategy),
    cell("number", group.priority || ""),
    cell("number", number(group.bundles)),
    ...FIRST_RESOURCES.map(held),
    cell("number", group.age),
    cell("wide faint", group.reason ?? nodes));
}

export function showGroups({ status, groups, time }, filter) {
  const { REMOVED, ...live } = status.groups;
  const all = sum(Object.values(live));
  const items = groups
    .filter((group) => filter.matchesGroup(group) || group.nodes.some((n) => filter.matches(n)))
    .map((group) => ({ ...group, hue: hueOf(group.id), age: duration(group.created_at, time) }));
  showSection("groups", {
    items,
    make: makeGroup,
    count: partOf(items.length, all) + (groups.length < all ? " · “gangway group list” has all" : ""),
    empty: all ? `None of the ${counted(groups.length, "group")} here matches.` : "No groups.",
  });
}

// With `gangway dashboard --personal`, the address says whose output its key opens.
function outputLink({ id, user, started_at }) {
  const given = new URLSearchParams(location.search);
  if (!started_at || !given.has("output") || !["*", user].includes(given.get("output"))) return null;
  const made = element("a", "output", "output");
  made.href = `output.txt?${new URLSearchParams({ key: given.get("key"), job: id, rank: 0 })}`;
  made.target = "_blank";
  return made;
}

function makeJob(job) {
  return element("tr", job.ended_at ? "ended" : "",
    cell("", link(job.name ?? job.id, span("name", titleOf(job))), outputLink(job)),
    cell("", badge(job.state)),
    cell("", job.user && link(job.user, span("name", job.user))),
    cell("", groupLink(job.group)),
    cell("number", number(job.ranks)),
    cell("number", job.restarts || ""),
    cell("number", job.exit_code),
    cell("number", job.time),
    cell("wide", element("code", "", job.command), job.reason && div("faint", job.reason)));
}

export function showJobs({ status, groups, holders, jobs, time }, filter) {
  const names = new Map([...holders, ...groups].map(({ id, name }) => [id, name]));
  const all = sum(Object.values(status.jobs));
  const items = jobs
    .map((job) => ({
      ...job,
      group: { id: job.group, name: names.get(job.group), hue: hueOf(job.group) },
      time: duration(job.started_at ?? job.created_at, job.ended_at ?? time),
    }))
    .filter(({ id, name, user, state, command, group }) =>
      filter.matches(id, name, user, state, command, group.id, group.name));
  showSection("jobs", {
    items,
    make: makeJob,
    count: partOf(items.length, all) + (jobs.length < all ? " · “gangway job list --all” has all" : ""),
    empty: all ? `None of the ${counted(jobs.length, "job")} here matches.` : "No jobs.",
  });
}

function makeEvent(event) {
  const time = new Date(event.time);
  const sameDay = time.toDateString() === new Date().toDateString();
  const when = sameDay ? time.toLocaleTimeString("en-GB") : time.toLocaleDateString("en-CA");
  return element("li", "",
    span("faint", when),
    span("faint", event.kind),
    link(event.name ?? event.id, span("name", titleOf(event))),
    badge(event.state),
    event.reason && div("reason", event.reason));
}

export function showEvents({ events }, filter) {
  showSection("events", {
    items: events.filter(({ id, name, state, group }) => filter.matches(id, name, state, group)),
    make: makeEvent,
    count: "",
    empty: events.length ? "No recent event matches." : "Nothing has happened since the start.",
  });
}
