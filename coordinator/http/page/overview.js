// The first page: the whole cluster, through the filter.
import { showCharts } from "./charts.js";
import { showEvents, showGroups, showJobs, showQueue, showTotals } from "./lists.js";
import { showNodes } from "./nodes.js";
import { showPeople } from "./people.js";

// A thing matches if one of its texts contains what was typed, in any case. In double quotes, the
// text must be just that, so that "n1" leaves out n10.
function makeFilter(typed) {
  const text = typed.trim().toLowerCase();
  const exact = /^"(.+)"$/.exec(text)?.[1];
  const test = (field) => (exact ? field === exact : field.includes(text));
  const isId = (field) => /^[0-9a-f]{32}$/.test(field);
  const testId = (id) => (exact ?? text).length >= 4 && id.startsWith(exact ?? text);
  const matches = (...fields) =>
    !text || fields.some((field) => field && (isId(field) ? testId : test)(field.toLowerCase()));
  return {
    isSet: text !== "",
    matches,
    matchesGroup: ({ id, name, user, state }) => matches(id, name, user, state),
  };
}

// `found` has the groups and jobs that the coordinator found for the filter.
export function showOverview({ overview, found, charts }, typed, { layout, span }) {
  const filter = makeFilter(typed);
  showTotals(overview);
  showNodes(overview, found, filter, layout);
  showQueue(overview, found, filter);
  showEvents(overview, filter);
  showJobs(overview, found, filter);
  showGroups(overview, found, filter);
  showCharts(charts, Number(span));
  showPeople(overview, filter);
}
