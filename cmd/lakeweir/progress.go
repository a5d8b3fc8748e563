package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/lakeweir/lakeweir"
)

const barSteps = 1000

// progress shows a bar with rows, rate and time left, if standard error is a
// terminal. update is nil otherwise. stop removes the bar.
func (a *app) progress() (update func(lakeweir.Progress), stop func()) {
	if a.quiet || !isTerminal(a.stderr) {
		return nil, func() {}
	}
	var latest atomic.Pointer[lakeweir.Progress]
	latest.Store(&lakeweir.Progress{})
	started := time.Now()
	display := mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(30))
	// The bar is never filled: committing comes after the last row.
	bar := display.AddBar(barSteps+1, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
		return progressText(*latest.Load(), time.Since(started))
	})))
	update = func(p lakeweir.Progress) {
		latest.Store(&p)
		bar.SetCurrent(int64(min(p.Fraction, 1) * barSteps))
	}
	return update, func() {
		bar.Abort(true)
		display.Wait()
	}
}

func progressText(p lakeweir.Progress, elapsed time.Duration) string {
	text := fmt.Sprintf("%s, %s/s", counted(p.Rows, "row"), grouped(int64(float64(p.Rows)/elapsed.Seconds())))
	switch {
	case p.Fraction >= 1:
		return text + ", finishing"
	case p.Fraction > 0:
		left := time.Duration(float64(elapsed) * (1 - p.Fraction) / p.Fraction)
		return fmt.Sprintf("%s, %s left", text, left.Round(time.Second))
	default:
		return text
	}
}
