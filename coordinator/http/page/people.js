// Who holds what, by user and by team.
import { amount, amounts, number, userLink } from "./elements.js";
import { showTable } from "./lists.js";

const held = (name) => ["number", ({ held }) => amount(name, held[name] ?? 0)];
const HELD = { GPU: held("GPU"), CPU: held("CPU"), Memory: held("memory") };

const USER_COLUMNS = {
  User: ["", ({ name }) => userLink(name)],
  Team: ["", ({ team }) => team],
  Groups: ["number", ({ groups }) => number(groups)],
  ...HELD,
};

const TEAM_COLUMNS = {
  Team: ["", ({ name }) => name],
  ...HELD,
  Waiting: ["number", ({ waiting }) => number(waiting)],
  Guarantee: ["", ({ guarantee }) => amounts(guarantee)],
  Limit: ["", ({ limit }) => amounts(limit)],
};

function addUp(parts) {
  const users = new Map();
  for (const { name, team, groups, held } of parts) {
    const id = JSON.stringify([name, team]);
    const user = users.get(id) ?? { id, name, team, groups: 0, held: {} };
    user.groups += groups;
    for (const resource in held) user.held[resource] = (user.held[resource] ?? 0) + held[resource];
    users.set(id, user);
  }
  return [...users.values()];
}

const more = (name) => (a, b) => (b.held[name] ?? 0) - (a.held[name] ?? 0);
const largestFirst = (items) => items.sort(more("CPU")).sort(more("GPU"));

export function showPeople({ users, teams }, filter) {
  const terms = { keyOf: ({ id, name }) => id ?? name, count: "" };
  showTable("users", USER_COLUMNS, {
    ...terms,
    items: largestFirst(addUp(users).filter(({ name, team }) => filter.matches(name, team))),
    empty: users.length ? "No user matches." : "Nobody holds anything.",
  });
  showTable("teams", TEAM_COLUMNS, {
    ...terms,
    items: largestFirst(teams.filter(({ name }) => filter.matches(name))),
    empty: teams.length ? "No team matches." : "There are none. “gangway team set” makes one.",
  });
}
