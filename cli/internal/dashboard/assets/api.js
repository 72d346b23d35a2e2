// Requests to the dashboard's server.

import { now } from "./fleet.js";
import { redraw } from "./redraw.js";

// request returns the answer, or throws the server's sentence.
export async function request(segments, options) {
  const response = await fetch(["api", ...segments.map(encodeURIComponent)].join("/"), options);
  if (response.ok) return response.json();
  const notice = await response.json().catch(() => ({}));
  throw new Error(notice.message ?? `The dashboard's server answered ${response.status}.`);
}

// After this many milliseconds a failed question is asked again, and an answer that nobody followed is dropped.
const patience = 10000;

// A Question is about one subject at a time. It has the last value, as of answered, and the error of the last try.
// While it is being asked, pending says since when.
export class Question {
  #method;
  #pause;
  #segments = [];
  #basis;
  #abort;
  #followed;
  #settled;

  // pause is the least time between an answer and asking again unbidden, in milliseconds.
  constructor(method, pause) {
    this.#method = method;
    this.#pause = pause;
  }

  isAbout(segments) {
    return segments.join("/") === this.#segments.join("/");
  }

  // follow is called at each drawing. It asks again once basis, which is whatever the answer depends on, has changed.
  follow(segments, ...basis) {
    if (Date.now() - this.#followed > patience) this.#segments = [];
    this.#followed = Date.now();
    if (!this.isAbout(segments) || this.#isDue(basis)) {
      this.#basis = basis;
      this.ask(segments);
    }
    return this;
  }

  #isDue(basis) {
    if (this.pending) return false;
    const waited = Date.now() - this.#settled;
    return (this.error && waited >= patience) || (waited >= this.#pause && basis.some((item, i) => item !== this.#basis[i]));
  }

  // isLate reports whether the value is out of date and its successor is slow to come.
  get isLate() {
    return Boolean(this.pending) && Date.now() - this.pending > patience / 2;
  }

  async ask(segments = this.#segments) {
    if (!this.isAbout(segments)) this.value = this.error = this.answered = undefined;
    this.#segments = segments;
    this.#abort?.abort();
    const { signal } = (this.#abort = new AbortController());
    this.pending = Date.now();
    redraw();
    const outcome = await request(segments, { method: this.#method, signal }).then(
      (value) => ({ value, answered: now(), error: undefined }),
      (error) => ({ error: error.message }),
    );
    if (signal.aborted) return;
    Object.assign(this, outcome, { pending: undefined });
    this.#settled = Date.now();
    redraw();
  }
}
