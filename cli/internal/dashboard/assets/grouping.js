// Chooses and arranges the grid's clusters.

import { compare, count } from "./format.js";
import { shapeOf } from "./states.js";

// A label that is unique to each cluster would otherwise make 10,000 groups.
const maxGroups = 100;

const labelOf = ({ labels = {} }, key) => (Object.hasOwn(labels, key) ? labels[key] : undefined);

export function labelKeys(clusters) {
  const keys = new Set();
  for (const { labels } of clusters) {
    for (const key in labels) keys.add(key);
  }
  return keys;
}

// filter keeps the clusters in the state that match every word of find: a label=value, or part of the name.
export function filter(clusters, state, find = "") {
  const tests = find.split(/\s+/).filter(Boolean).map((word) => {
    const [key, value] = word.split("=");
    return value === undefined ? (c) => c.name.includes(word.toLowerCase()) : (c) => labelOf(c, key) === value;
  });
  return clusters.filter((c) => (!state || shapeOf(c.state) === state) && tests.every((test) => test(c)));
}

let places = new Map();

// inOrder collates only when there is a new name, since that is slow and names seldom change.
function inOrder(clusters) {
  if (!clusters.every(({ name }) => places.has(name))) {
    places = new Map(clusters.map(({ name }) => name).sort(compare).map((name, place) => [name, place]));
  }
  const slots = new Array(places.size);
  for (const cluster of clusters) slots[places.get(cluster.name)] = cluster;
  return slots.filter(Boolean);
}

// group returns pairs of a title and clusters. Those are in order of name, so that each keeps its place as states change.
export function group(clusters, key) {
  const sorted = inOrder(clusters);
  if (!key) return sorted.length ? [["", sorted]] : [];
  const byValue = Map.groupBy(sorted, (c) => labelOf(c, key));
  const unlabelled = byValue.get(undefined);
  byValue.delete(undefined);
  const groups = [...byValue].map(([value, members]) => [value || "(empty)", members]).sort(([a], [b]) => compare(a, b));
  const rest = groups.splice(maxGroups);
  if (rest.length) groups.push([`(${count(rest.length, "more value")})`, rest.flatMap(([, members]) => members)]);
  if (unlabelled) groups.push(["(no label)", unlabelled]);
  return groups;
}
