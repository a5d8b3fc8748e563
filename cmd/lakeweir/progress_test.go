package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
)

// screen returns what a terminal shows, where a carriage return goes back over a line.
func screen(written string) string {
	lines := strings.Split(written, "\n")
	for i, line := range lines {
		shown := ""
		for over := range strings.SplitSeq(line, "\r") {
			shown = over + shown[min(len(over), len(shown)):]
		}
		lines[i] = strings.TrimRight(shown, " ")
	}
	return strings.Join(lines, "\n")
}

func TestTheBarLeavesWarningsAndNoTrace(t *testing.T) {
	var written strings.Builder
	status := &statusLine{out: &written, room: 80}
	for _, warning := range []string{"first", "last"} {
		status.update(lakeweir.Progress{Rows: 1200, Fraction: 1})
		if !strings.HasSuffix(screen(written.String()), "finishing") {
			t.Errorf("there is no bar in %q", &written)
		}
		fmt.Fprintln(status, warning)
	}
	status.update(lakeweir.Progress{Rows: 1200, Fraction: 1})
	if status.clear(); screen(written.String()) != "first\nlast\n" {
		t.Errorf("the screen shows %q", screen(written.String()))
	}
}

func TestTheBarShowsRowsRateAndTimeLeft(t *testing.T) {
	got := progressText(lakeweir.Progress{Rows: 3000, Fraction: 0.25}, 2*time.Second)
	if want := "[======                  ] 3,000 rows, 1,500/s, 6s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
