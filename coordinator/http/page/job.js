// The page of one job.
import { pathOf, showsOutputOf, wanted } from "./address.js";
import {
  amount, amounts, badge, command, div, duration, element, facts, groupLink, jobLink, joined, length,
  link, linked, moment, nodeLink, number, panel, partOf, span, table, titleOf, userLink,
} from "./elements.js";

const RANKS_ON_A_PAGE = 128;
const NAMED_NODES = 16;

const bytes = (value) => value != null && amount("memory", value);
const chosenRank = (job) => Number(wanted().rank ?? job.failure?.rank ?? 0) || 0;

export function outputPath(job) {
  const isReadable = job.attempts.length && showsOutputOf(job.user);
  return isReadable ? pathOf("output.txt", { job: job.id, rank: chosenRank(job) }) : null;
}

function describeArray({ total, indices, failed_indices, running_indices, ...counts }) {
  const states = ["pending", "running", "succeeded", "failed", "cancelled"].filter((state) => counts[state]);
  return {
    Array: `${indices}: ${states.map((state) => `${number(counts[state])} ${state}`).join(", ")}`,
    Running: running_indices,
    Failed: failed_indices,
  };
}

function summary(job, { holders, time }) {
  const shared = !job.policy && holders.get(job.group);
  const jobs = (ids) => joined(ids.map((id) => jobLink({ id })));
  return panel(`Job ${titleOf(job)}`, job.id, facts({
    State: badge(job.state),
    [job.state === "PENDING" ? "Waits because" : "Reason"]: linked(job.reason),
    "Starts about": job.state === "PENDING" && !job.array && (moment(job.estimated_start) || "not known"),
    User: userLink(job.user),
    "Cancelled by": job.cancelled_by,
    Command: !job.roles.length && command(job.command),
    ...Object.fromEntries(job.roles.map((role) =>
      [`Role ${role.name}`, [`${role.ranks} × ${amounts(role.resources)}: `, command(role.command)]])),
    Folder: job.cwd,
    "Each rank": amounts(job.resources),
    GPUs: job.gpus && number(job.gpus) || null,
    Group: shared && groupLink(shared),
    Priority: job.priority || null,
    ...(job.array && describeArray(job.array)),
    "Part of": job.array_id && jobLink({ id: job.array_id }),
    After: jobs([...job.after, ...job.after_any]),
    Submitted: moment(job.created_at),
    Started: job.started_at && `${moment(job.started_at)}, ${duration(job.started_at, job.ended_at ?? time)} ` +
      (job.ended_at ? "before its end" : "ago"),
    Ended: moment(job.ended_at),
    "Time limit": job.time_limit_ms && length(job.time_limit_ms),
    Restarts: job.max_restarts ? `${job.restarts} of ${job.max_restarts}` : null,
    "Exit code": job.exit_code,
  }));
}

function failure({ user, failure: { rank, node, exit_code, signal, stderr_tail } }) {
  const how = signal ? `was ended by signal ${signal}` : `exited with ${exit_code}`;
  const hint = showsOutputOf(user) ? "It wrote no message."
    : "Its message is output, which only the link from “gangway dashboard --personal” shows, and only to its owner.";
  return panel("Failure", "",
    div("text", `Rank ${rank} on `, nodeLink(node), ` ${how}.`),
    stderr_tail ? element("pre", "message", stderr_tail) : div("text faint", hint));
}

function ranks(job, time) {
  const use = (content) => ["number", ({ usage }) => usage && content(usage)];
  const columns = {
    Rank: ["", ({ rank }) => link({ job: job.id, rank }, span("name", String(rank)))],
    ...(job.roles.length && { Role: ["", ({ role }) => role] }),
    State: ["", ({ state }) => badge(state)],
    Node: ["", ({ node }) => nodeLink(node)],
    Devices: ["", ({ devices }) => Object.entries(devices).map(([name, ids]) => `${name} ${ids}`).join("; ")],
    Exit: ["number", ({ exit_code }) => exit_code],
    CPUs: use(({ cpus }) => number(cpus)),
    Memory: use(({ memory }) => bytes(memory)),
    Peak: use(({ peak_memory }) => bytes(peak_memory)),
    "GPU use": use(({ gpu_utilization }) => gpu_utilization != null && `${gpu_utilization}%`),
    "GPU memory": use(({ gpu_memory }) => bytes(gpu_memory)),
    "Last output": use(({ last_output_at }) => last_output_at && `${duration(last_output_at, time)} ago`),
  };
  const first = chosenRank(job) - (chosenRank(job) % RANKS_ON_A_PAGE);
  const shown = job.ranks.slice(first, first + RANKS_ON_A_PAGE);
  const turn = (rank, text) => job.ranks[rank] && link({ job: job.id, rank }, text);
  return panel("Ranks", partOf(shown.length, job.ranks.length),
    table(columns, shown, ({ rank }) => rank),
    shown.length < job.ranks.length && div("text pair",
      span("", turn(first - RANKS_ON_A_PAGE, "Earlier ranks")),
      span("", turn(first + RANKS_ON_A_PAGE, "Later ranks"))));
}

function attempts(job, time) {
  return panel("Attempts", number(job.attempts.length), table({
    Attempt: ["", ({ attempt }) => attempt],
    Started: ["", ({ started_at }) => moment(started_at)],
    Ran: ["number", ({ started_at, ended_at }) => duration(started_at, ended_at ?? time)],
    Nodes: ["wide", ({ nodes }) => [
      ...joined(nodes.slice(0, NAMED_NODES).map(nodeLink)),
      nodes.length > NAMED_NODES && ` and ${number(nodes.length - NAMED_NODES)} more`,
    ]],
    Outcome: ["wide", ({ outcome }) => linked(outcome)],
  }, job.attempts.toReversed(), ({ attempt }) => attempt));
}

// The box is reversed, so that it stays at the end of the text unless its reader has scrolled.
function output(job, text) {
  const box = div("output", element("pre", "", text ?? "…"));
  box.tabIndex = 0;
  return panel("Output", `the last lines of rank ${chosenRank(job)}`, box);
}

export function makeJobPage(job, overview, text) {
  return [
    summary(job, overview),
    job.failure && failure(job),
    outputPath(job) && output(job, text),
    job.ranks.length > 0 && ranks(job, overview.time),
    job.attempts.length > 0 && attempts(job, overview.time),
  ];
}
