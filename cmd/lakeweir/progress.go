package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/lakeweir/lakeweir"
)

const (
	barWidth    = 24
	redrawEvery = 150 * time.Millisecond
)

// statusLine is standard error, whose last line may be a progress bar. Whatever is
// written takes the bar's place, so that no warning is drawn over.
type statusLine struct {
	mu  sync.Mutex
	out io.Writer
	// room is the terminal's width, and shown that of the bar on it.
	room, shown    int
	latest         lakeweir.Progress
	started, drawn time.Time
}

// progress returns what draws the bar, or nil if nobody would see it.
func (a *app) progress() func(lakeweir.Progress) {
	width, _, err := term.GetSize(int(a.stderr.Fd()))
	if a.quiet || err != nil {
		return nil
	}
	a.status.room = width
	return a.status.update
}

func (s *statusLine) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("")
	return s.out.Write(text)
}

// clear removes the bar. The next one starts afresh.
func (s *statusLine) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("")
	s.started = time.Time{}
}

func (s *statusLine) update(p lakeweir.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	// A load that starts over counts from zero again.
	if s.started.IsZero() || p.Rows < s.latest.Rows/2 {
		s.started, s.drawn = now, now
	}
	if s.latest = p; now.Sub(s.drawn) >= redrawEvery || p.Fraction >= 1 {
		s.draw(progressText(p, now.Sub(s.started)))
		s.drawn = now
	}
}

func (s *statusLine) draw(line string) {
	if s.room > 0 {
		line = line[:min(len(line), s.room-1)]
	}
	if line != "" || s.shown > 0 {
		fmt.Fprintf(s.out, "\r%-*s\r", s.shown, line)
	}
	s.shown = len(line)
}

func progressText(p lakeweir.Progress, elapsed time.Duration) string {
	text := counted(p.Rows, "row")
	if elapsed >= redrawEvery {
		text += fmt.Sprintf(", %s/s", grouped(int64(float64(p.Rows)/elapsed.Seconds())))
	}
	switch {
	case p.Fraction >= 1:
		text += ", finishing"
	case p.Fraction > 0:
		left := time.Duration(float64(elapsed) * (1 - p.Fraction) / p.Fraction)
		text += fmt.Sprintf(", %s left", left.Round(time.Second))
	default:
		return text
	}
	return fmt.Sprintf("[%-*s] %s", barWidth, strings.Repeat("=", int(min(p.Fraction, 1)*barWidth)), text)
}
