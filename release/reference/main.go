// Command reference prints a page of the manual's reference: that of the kinds, or that of the chart's values.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"towline.io/towline/manifests"
)

func main() {
	if err := run(os.Stdout, strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, name string) error {
	var p page
	var err error
	switch name {
	case "kinds":
		err = p.kinds(manifests.Chart)
	case "values":
		err = p.values(manifests.Chart)
	default:
		err = errors.New("usage: reference kinds | values")
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, p.String())
	return err
}
