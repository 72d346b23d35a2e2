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

// A Question holds the answer about one subject at a time: pending, and either value or error, as of answered.
export class Question {
  #method;
  #pause;
  #segments = [];
  #basis;
  #abort;

  // pause is the least time between an answer and asking again unbidden, in milliseconds.
  constructor(method, pause) {
    this.#method = method;
    this.#pause = pause;
  }

  isAbout(segments) {
    return segments.join("/") === this.#segments.join("/");
  }

  // follow asks if the subject is new, or if basis, which is whatever the answer depends on, has changed.
  follow(segments, ...basis) {
    const due = () => !this.pending && now() - this.answered >= this.#pause;
    if (!this.isAbout(segments) || (due() && basis.some((item, i) => item !== this.#basis[i]))) {
      this.#basis = basis;
      this.ask(segments);
    }
    return this;
  }

  async ask(segments = this.#segments) {
    if (!this.isAbout(segments)) this.value = this.error = this.answered = undefined;
    this.#segments = segments;
    this.#abort?.abort();
    const { signal } = (this.#abort = new AbortController());
    this.pending = true;
    redraw();
    const [value, error] = await request(segments, { method: this.#method, signal }).then(
      (value) => [value],
      (error) => [undefined, error.message],
    );
    if (signal.aborted) return;
    Object.assign(this, { value, error, pending: false, answered: now() });
    redraw();
  }
}
