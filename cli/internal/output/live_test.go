package output_test

import (
	"strings"
	"testing"

	"towline.io/towline/cli/internal/output"
)

func TestBar(t *testing.T) {
	for want, counts := range map[string][3]int32{
		"          ": {}, "##########": {3, 0, 0}, "#####.....": {50, 0, 50}, "###x......": {3, 1, 6}, "########x.": {9998, 1, 1}, "#x........": {1, 1, 9998},
	} {
		got := output.Bar(10, output.Part{Mark: '#', Count: counts[0]}, output.Part{Mark: 'x', Count: counts[1]}, output.Part{Mark: '.', Count: counts[2]})
		if got != want {
			t.Errorf("%v: got %q, want %q", counts, got, want)
		}
	}
}

func TestLiveWritesOnlyNewLinesToAFile(t *testing.T) {
	var text strings.Builder
	live := output.NewPrinter(&text).Live(output.SizeOf(&text))
	live.Show("a", "b")
	live.Show("a", "c")
	live.Clear()
	if got, want := text.String(), "a\nb\nc\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLiveErasesWhatItDrewOnATerminal(t *testing.T) {
	var text strings.Builder
	live := output.NewPrinter(&text).Live(func() (int, int) { return 4, 4 })
	live.Show("abcdef")
	live.Show("abcdef")
	live.Show("\x1b1", "2", "3", "too low")
	live.Clear()
	got := strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(text.String())
	if want := "abcd\nef\n" + "\r\x1b[2A\x1b[J1\n2\n3\n" + "\r\x1b[3A\x1b[J"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
