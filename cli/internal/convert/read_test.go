package convert

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func TestEveryFormOfAFileGivesTheSameApp(t *testing.T) {
	compact, err := yaml.YAMLToJSON([]byte(pullSet))
	var tabbed bytes.Buffer
	if err != nil || json.Indent(&tabbed, compact, "", "\t") != nil {
		t.Fatal(err)
	}
	windows := func(text string) string { return "\ufeff" + edit(text, "\n", "\r\n") }
	var wide []byte
	for _, unit := range utf16.Encode([]rune(windows(pullSet))) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	several := "# first\n---\nkind: Placement\nmetadata: {name: prod}\n--- # second\n" + pullSet + "...\n---\n# nothing\n"
	for name, input := range map[string]string{
		"BOM and CRLF":      windows(pullSet),
		"UTF-16":            string(wide),
		"documents":         several,
		"Windows documents": windows(several),
		"JSON":              string(compact),
		"Windows JSON":      windows(tabbed.String()),
		"JSON documents":    `{"kind": "Placement"}` + "\n---\n" + string(compact),
		"merge override":    edit(pullSet, "{name: orders,", "&m {name: orders,", "{branch: main}", "{<<: [*m, {branch: old}], branch: main}"),
		"List":              `{"apiVersion": "v1", "kind": "List", "items": [` + string(compact) + `]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if got, _ := mustConvert(t, input); got != wantApp {
				t.Error(cmp.Diff(wantApp, got))
			}
		})
	}
	if _, notes := mustConvert(t, several); !strings.Contains(notes, "Placement prod is not an ApplicationSet") {
		t.Errorf("the Placement is not in:\n%s", notes)
	}
}

func TestBadInput(t *testing.T) {
	for want, input := range map[string]string{
		"no ApplicationSet":          "# nothing\n",
		"document 2: yaml:":          pullSet + "---\na: [",
		"not a Kubernetes object":    "just text",
		"items[0]: not a Kubernetes": "{kind: List, items: [1]}",
		"unknown escape":             `{"kind": "a\/b"}`,
		"Unicode character escape":   `{"kind": "\ud83d\ude80"}`,
		"<document start>":           `{"kind": "a"}` + "\n" + `{"kind": "b"}`,
		`key "b" is already`:         `{"kind": "a", "spec": [{"b": 1, "b": 2}]}`,
		`key "branch" is already`:    edit(pullSet, "branch: main", "branch: main, branch: old"),
		"invalid map key":            "{[a]: b}",
		"already set":                pullSet + pullSet,
		"over the limit of 4 MiB":    strings.Repeat("#", 4<<20+1),
		"over the limit of 16 MiB":   "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 10000) + "]",
	} {
		wantRefusal(t, input, want)
	}
}
