// What is shown is in the address, after the "#": so Back works, and a view can be passed on.

const given = new URLSearchParams(location.search);

export const wanted = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const addressOf = (view) => `#${new URLSearchParams(view)}`;

// Of something that the coordinator serves.
export const pathOf = (name, terms = {}) =>
  `${name}?${new URLSearchParams({ key: given.get("key"), ...terms })}`;

// With `gangway dashboard --personal`, the address says whose output its key opens.
export const showsOutputOf = (user) => given.has("output") && ["*", user].includes(given.get("output"));
