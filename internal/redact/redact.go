// Package redact takes credentials out of text.
package redact

import (
	"regexp"
	"strings"
)

var login = regexp.MustCompile(`[^\s/@:"'=(\[\x60]*:/?[^\s/"][^\s"]*@(sha\d+:)?`)

// Logins replaces each "user:password@". It needs no scheme, since a registry of charts is written without one.
func Logins(text, with string) string {
	return login.ReplaceAllStringFunc(text, func(match string) string {
		at := strings.LastIndex(match, "@")
		if at == len(match)-1 {
			return with
		}
		return Logins(match[:at], with) + match[at:] // an image's tag and digest look like a login
	})
}
