package main

import (
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/api/v1alpha1"
)

// answerers has the questions that a cluster answers.
var answerers = map[v1alpha1.Question]inspect.Answerer{}
