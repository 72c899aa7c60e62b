// The totals, the queue, groups, jobs and events.
import {
  amount, badge, bar, command, div, duration, element, filterBy, groupLink, headings, hueOf, jobLink,
  joined, link, linked, moment, nodeLink, number, partOf, row, show, showSection, span, titleOf,
  userLink,
} from "./elements.js";

const FIRST_RESOURCES = ["GPU", "CPU", "memory"];
const SHOWN_RESOURCES = 6;
const NAMED_NODES = 8;

const sum = (counts) => counts.reduce((a, b) => a + b, 0);

function makeResourceTotal({ resource, usage }) {
  const { total, reserved, used, free, out_of_service } = usage;
  const parts = [`${amount(resource, used)} used`, `${amount(resource, free)} free`];
  if (out_of_service) parts.push(`${amount(resource, out_of_service)} out of service`);
  return div("total",
    div("label", `${resource === "memory" ? "Memory" : resource} reserved`),
    div("figure", amount(resource, reserved), span("faint", ` of ${amount(resource, total)}`)),
    bar(usage),
    div("faint parts", parts.join(" · ")));
}

// The first state is the usual one; the others are named only while something is in them.
function makeStateTotal({ label, states }) {
  const [[usual, count], ...others] = Object.entries(states);
  const badges = others.filter(([, n]) => n).map(([state, n]) =>
    link(filterBy(state), span(`badge ${state.toLowerCase()}`, `${number(n)} ${state}`)));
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

function makeWaiting({ group, job, user, count, shape, terms, state, reason }) {
  return element("li", "",
    div("pair",
      span("first", job ? jobLink(job) : groupLink(group), user && span("faint", `(${user})`),
        count > 1 && span("faint", `and ${number(count - 1)} like it`)),
      badge(state)),
    shape && div("terms", element("code", "", shape), span("faint", terms)),
    div("reason", ...linked(reason)));
}

// First the groups that wait for room, and then the jobs that wait inside a group or for other jobs.
export function showQueue({ status, holders }, { jobs }, filter) {
  const demands = status.demands.map(({ first, strategy, priority, scheduling_state, ...demand }) => ({
    ...demand,
    id: first,
    group: holders.get(first),
    user: holders.get(first).user,
    terms: [strategy, priority && `priority ${priority}`].filter(Boolean).join(" · "),
    state: scheduling_state,
  }));
  const others = jobs
    .filter((job) => job.state === "PENDING" && !job.queued)
    .map(({ id, name, user, state, reason }) => ({ id, job: { id, name }, user, count: 1, state, reason }))
    .reverse();
  const items = demands
    .filter(({ group, state, shape }) => filter.matchesGroup(group) || filter.matches("PENDING", state, shape))
    .concat(others);
  const all = Math.max(sum(demands.map(({ count }) => count)) + status.other_waiting + others.length,
    status.jobs.PENDING);
  showSection("queue", {
    items,
    make: makeWaiting,
    count: all ? partOf(sum(items.map(({ count }) => count)), all) : "",
    empty: all ? "Nothing at the front of the queue matches." : "Nothing waits.",
  });
}

function nodesOf({ nodes }) {
  const others = nodes.length - NAMED_NODES;
  return [...joined(nodes.slice(0, NAMED_NODES).map(nodeLink)), others > 0 && ` and ${number(others)} more`];
}

const held = (name) => ["number", ({ resources }) => resources[name] ? amount(name, resources[name]) : ""];

export const GROUP_COLUMNS = {
  Group: ["", (group) => groupLink(group)],
  State: ["", ({ state }) => badge(state)],
  User: ["", ({ user }) => userLink(user)],
  Strategy: ["faint", ({ strategy }) => strategy],
  Priority: ["number", ({ priority }) => priority || ""],
  Bundles: ["number", ({ bundles }) => number(bundles)],
  GPU: held("GPU"),
  CPU: held("CPU"),
  Memory: held("memory"),
  Age: ["number", ({ age }) => age],
  "Nodes, or why it waits": ["wide faint", (group) => (group.reason ? linked(group.reason) : nodesOf(group))],
};

export const JOB_COLUMNS = {
  Job: ["", jobLink],
  State: ["", ({ state }) => badge(state)],
  User: ["", ({ user }) => userLink(user)],
  Group: ["", ({ shared }) => shared && groupLink(shared)],
  Ranks: ["number", ({ ranks }) => ranks ? number(ranks) : ""],
  GPUs: ["number", ({ gpus }) => gpus ? number(gpus) : ""],
  Restarts: ["number", ({ restarts }) => restarts || ""],
  Exit: ["number", ({ exit_code }) => exit_code],
  Time: ["number", ({ time }) => time],
  Command: ["wide", (job) =>
    [command(job.command, job.command_is_cut), job.reason && div("faint", ...linked(job.reason))]],
};

export const describeGroups = ({ groups }, time) =>
  groups.map((group) => ({ ...group, hue: hueOf(group.id), age: duration(group.created_at, time) }));

const ORDER = { RUNNING: 0, PENDING: 1 };

export const describeJobs = ({ jobs, holders }, time) =>
  jobs
    .map((job) => ({
      ...job,
      shared: job.shares_group && holders.get(job.group),
      time: duration(job.started_at ?? job.created_at, job.ended_at ?? time),
    }))
    .sort((a, b) => (ORDER[a.state] ?? 2) - (ORDER[b.state] ?? 2));

export function showTable(id, columns, terms) {
  const head = document.querySelector(`#${id} thead`);
  if (!head.firstChild) head.append(headings(columns));
  showSection(id, { make: (item) => row(columns, item), ...terms });
}

export function showGroups({ time }, found, filter) {
  showTable("groups", GROUP_COLUMNS, {
    items: describeGroups(found, time),
    count: "the newest, without those that were made for a job",
    empty: filter.isSet ? "No group matches." : "There are none.",
  });
}

export function showJobs({ status, time }, found, filter) {
  const all = sum(Object.values(status.jobs));
  const items = describeJobs(found, time);
  showTable("jobs", JOB_COLUMNS, {
    items,
    count: partOf(items.length, all) + (items.length < all && !filter.isSet ? " · the search finds the others" : ""),
    empty: all ? "No job matches. One that ended long ago is found by its whole name, or its id." : "No jobs.",
  });
}

function makeEvent({ id, name, kind, time, state, reason }) {
  const view = { job: { job: id }, node: { node: name } }[kind] ?? filterBy(name ?? id);
  return element("li", "",
    span("faint", moment(time)),
    span("faint", kind),
    link(view, span("name", titleOf({ id, name }))),
    badge(state),
    reason && div("reason", ...linked(reason)));
}

// Those of a group that was made for a job only repeat the job's.
export function showEvents({ events }, filter) {
  const ofJobs = new Set(events.filter(({ kind }) => kind === "job").map(({ group }) => group));
  showSection("events", {
    items: events.filter(({ id, name, state, group }) =>
      (name || !ofJobs.has(id)) && filter.matches(id, name, state, group)),
    make: makeEvent,
    keyOf: ({ seq }) => seq,
    count: "",
    empty: events.length ? "No recent event matches." : "Nothing has happened since the start.",
  });
}
