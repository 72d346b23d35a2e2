// Command reference prints the manual's page of the CLI's commands and flags.
package main

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/command"
)

//go:embed page.md.tmpl
var page string

func main() {
	root := command.Tree()
	root.InitDefaultCompletionCmd()
	functions := template.FuncMap{
		"below":  below,
		"anchor": func(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") },
		"trim":   func(text string) string { return strings.TrimRight(text, " \n") },
	}
	if err := template.Must(template.New("page").Funcs(functions).Parse(page)).Execute(os.Stdout, root); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

// below lists the commands under parent, but for the shells of "completion", whose help is cobra's.
func below(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		all = append(all, cmd)
		if cmd.Name() != "completion" {
			all = append(all, below(cmd)...)
		}
	}
	return all
}
