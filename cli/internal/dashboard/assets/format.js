// Numbers, times and API words as people read them.

import { h } from "./dom.js";
import { now } from "./fleet.js";

export const number = new Intl.NumberFormat("en").format;

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// compare puts store-9 before store-10.
export const compare = new Intl.Collator("en", { numeric: true }).compare;

// words turns AwaitingApproval into "Awaiting approval".
export const words = (name) => name.replace(/\B[A-Z]/g, (letter) => " " + letter.toLowerCase());

// some lists the first of total names.
export function some(names = [], total = names.length) {
  const shown = names.slice(0, 8);
  return shown.join(", ") + (total > shown.length ? ` and ${number(total - shown.length)} more` : "");
}

export const clock = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

// when shows how far a time is from now, and the time itself on hover.
export function when(time) {
  const seconds = Math.round((new Date(time) - now()) / 1000);
  const distance = Math.abs(seconds);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => distance >= 2 * size) ?? [1, "s"];
  const amount = `${Math.floor(distance / size)} ${unit}`;
  const text = distance < 5 ? "just now" : seconds > 0 ? `in ${amount}` : `${amount} ago`;
  return h("time", { title: clock(time) }, text);
}

// pin shows a source as branch@commit or chart@version.
export const pin = (source) => `${source.chart || source.targetRevision || "HEAD"}@${source.pin.replace(/^(?:sha256:)?([0-9a-f]{7})[0-9a-f]{33,}$/, "$1")}`;
