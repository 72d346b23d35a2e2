package main

import (
	"towline.io/towline/agent/internal/drift"
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/api/v1alpha1"
)

// answerers has the questions that a cluster answers.
var answerers = map[v1alpha1.Question]inspect.Answerer{
	v1alpha1.QuestionTree:    inspect.Tree,
	v1alpha1.QuestionLogs:    inspect.Logs,
	v1alpha1.QuestionEvents:  inspect.Events,
	v1alpha1.QuestionDrift:   drift.Answer,
	v1alpha1.QuestionDiff:    inspect.Diff,
	v1alpha1.QuestionUpgrade: inspect.Upgrade,
}
