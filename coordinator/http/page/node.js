// The page of one node.
import {
  amount, badge, bar, div, facts, groupLink, jobLink, joined, linked, moment, number, panel, span,
  table, userLink,
} from "./elements.js";
import { describeGroups, describeJobs, GROUP_COLUMNS, JOB_COLUMNS } from "./lists.js";
import { labelsOf } from "./nodes.js";

const describeDrain = ({ source, reason, deadline }) =>
  `drained (${source})${reason ? `: ${reason}` : ""}${deadline ? `, with a deadline of ${moment(deadline)}` : ""}`;

function summary(node) {
  return panel(`Node ${node.name}`, node.id, facts({
    State: badge(node.state),
    Reason: linked(node.reason),
    Drain: node.drains.filter(({ device }) => !device).map(describeDrain).join("; "),
    Blame: node.blame && node.blame.level !== "none" && node.blame.level,
    Address: node.address,
    Labels: labelsOf(node).join("  "),
    Bundles: number(node.bundles),
    Joined: moment(node.joined_at),
    Died: moment(node.died_at),
  }));
}

function resources(usages) {
  const figure = (field) => ["number", (usage) => amount(usage.name, usage[field])];
  return panel("Resources", "", table({
    Resource: ["", ({ name }) => name],
    Total: figure("total"),
    Reserved: figure("reserved"),
    Used: figure("used"),
    Free: figure("free"),
    "Out of service": figure("out_of_service"),
    "": ["wide", bar],
  }, Object.entries(usages).map(([name, usage]) => ({ name, ...usage })), ({ name }) => name));
}

function health(node, { resource, id }) {
  const outsider = resource === "GPU" && node.outsiders.find(({ gpu }) => gpu === id);
  return [
    ...node.drains.filter((drain) => drain.resource === resource && drain.device === id).map(describeDrain),
    outsider && `used by an outsider${outsider.pids.length ? `, process ${outsider.pids.join(", ")}` : ""}`,
    node.blame?.devices[resource]?.includes(id) && node.blame.level,
  ].filter(Boolean).join("; ") || "no fault known";
}

function devices(node, sets, holders) {
  const all = Object.entries(sets).flatMap(([resource, runs]) =>
    runs.flatMap(({ ids, shares }) => ids.map((id) => ({ resource, id, shares }))));
  const makeShare = ({ holder, reserved, used }) => div("share",
    ...(holder ? [groupLink(holders.get(holder)), userLink(holders.get(holder).user)] : ["other groups, or being released"]),
    span("faint", `${number(used)} used · ${number(reserved)} reserved`));
  return all.length > 0 && panel("Devices", number(all.length), table({
    Device: ["", ({ resource, id }) => `${resource} ${id}`],
    Health: ["wide", (device) => health(node, device)],
    "Held by": ["wide", ({ shares }) => (shares.length ? shares.map(makeShare) : span("faint", "nobody"))],
  }, all, ({ resource, id }) => `${resource} ${id}`));
}

function failures({ blame }) {
  return blame?.failures.length > 0 && panel("Failures here", "since a job last did well", table({
    Job: ["", ({ job, name }) => jobLink({ id: job, name })],
    Time: ["", ({ time }) => moment(time)],
    Reason: ["wide", ({ reason, elsewhere }) => joined([reason, elsewhere].filter(Boolean))],
  }, blame.failures, ({ job, time }) => job + time));
}

// `found` is the search for its name.
export function makeNodePage(node, { nodes, holders, time }, found) {
  const listed = nodes.find(({ name }) => name === node.name);
  const groups = describeGroups(found, time);
  const jobs = describeJobs(found, time);
  return [
    summary(node),
    listed && resources(listed.resources),
    listed && devices(node, listed.devices, holders),
    failures(node),
    jobs.length > 0 && panel("Jobs", "", table(JOB_COLUMNS, jobs, ({ id }) => id)),
    groups.length > 0 && panel("Groups", "", table(GROUP_COLUMNS, groups, ({ id }) => id)),
  ];
}
