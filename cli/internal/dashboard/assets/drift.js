// The answer of `towline drift`. It is asked only on a click, since it goes out to the clusters.

import { Question } from "./api.js";
import { h } from "./dom.js";
import { askButton, problem, section } from "./parts.js";

const report = new Question("POST");

export function drift(app) {
  const subject = ["apps", app.namespace, app.name, "drift"];
  const question = report.isAbout(subject) ? report : undefined;
  return section("Drift", askButton(question, () => report.ask(subject), "Look for drift"),
    !question && h("p.quiet", "Finds the fields that keep the app out of sync, their cause and the fix."),
    problem(question),
    question?.value && h("pre", question.value.text));
}
