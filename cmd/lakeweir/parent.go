package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/option"
)

// parentFlag, as the only argument, says that the Python package runs this process.
// The two are of one release, so what they say to each other is no promise.
//
// Standard input is frames: a length of 8 bytes, and as many bytes. The first frame is the
// request, which keeps secrets off the command line. Any others are the command's input, which
// only an empty frame ends. Standard error is events, one JSON object a line.
const parentFlag = "--parent"

var errParentGone = errors.New("the program that gave the rows ended before they did")

// parent is the request, and the way back. A nil parent hears nothing.
type parent struct {
	Args     []string `json:"args"`
	Input    bool     `json:"input"`
	Progress bool     `json:"progress"`
	// Scratch is a folder to remove at the end, which a parent that is killed cannot do.
	Scratch string `json:"scratch"`
	// Pinned is the version that an earlier reading of the same rows had.
	Pinned *int64 `json:"pinned"`

	mu       sync.Mutex
	events   *json.Encoder
	reported time.Time
}

// serveParent reads the request. The context ends when the parent does.
func (a *app) serveParent(ctx context.Context) (context.Context, error) {
	a.parent = &parent{events: json.NewEncoder(a.stderr)}
	ctx, cancel := context.WithCancel(ctx)
	a.atExit(cancel)
	awaitHangUp := sync.OnceFunc(func() {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			cancel()
		}()
	})
	input := &frames{from: os.Stdin, atEnd: awaitHangUp}
	if err := input.next(); err != nil {
		return nil, err
	}
	request, err := io.ReadAll(&input.frame)
	if err = errors.Join(err, json.Unmarshal(request, a.parent)); err != nil {
		return nil, err
	}
	a.stdin = input
	if !a.parent.Input {
		a.stdin = strings.NewReader("")
		awaitHangUp()
	}
	a.atExit(func() { _ = os.RemoveAll(a.parent.Scratch) })
	go awaitOrphaning(ctx, os.Getppid(), cancel)
	return ctx, nil
}

// awaitOrphaning is for a parent whose fork lives on, and keeps the pipe open.
func awaitOrphaning(ctx context.Context, parent int, cancel func()) {
	for ctx.Err() == nil && os.Getppid() == parent {
		time.Sleep(50 * time.Millisecond)
	}
	cancel()
}

type frames struct {
	from  io.Reader
	frame io.LimitedReader
	ended bool
	atEnd func()
}

func (f *frames) next() error {
	f.frame.R = f.from
	if binary.Read(f.from, binary.LittleEndian, &f.frame.N) != nil {
		return errParentGone
	}
	f.ended = f.frame.N == 0
	return nil
}

func (f *frames) Read(into []byte) (int, error) {
	if f.frame.N == 0 && !f.ended {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	if f.ended {
		f.atEnd()
		return 0, io.EOF
	}
	n, err := f.frame.Read(into)
	if err != nil {
		return n, errParentGone
	}
	return n, nil
}

func (p *parent) say(event string, detail any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.events.Encode(map[string]any{event: detail}) // A parent that is gone needs no word.
}

func (p *parent) progress(progress lakeweir.Progress) {
	p.mu.Lock()
	due := time.Since(p.reported) > 150*time.Millisecond
	if due {
		p.reported = time.Now()
	}
	p.mu.Unlock()
	if due {
		p.say("progress", map[string]any{"rows": progress.Rows, "fraction": min(progress.Fraction, 1)})
	}
}

// pin returns the version that the parent's first reading had, and tells it which that is.
func (p *parent) pin(ctx context.Context, table *lakeweir.Table, found *lakeweir.Snapshot) (*lakeweir.Snapshot, error) {
	if p != nil && p.Pinned != nil && *p.Pinned != found.Version() {
		return table.SnapshotAt(ctx, *p.Pinned)
	}
	p.say("version", found.Version())
	return found, nil
}

// markRows says where in standard output, which is a file, a query's rows lie.
func (p *parent) markRows(out *os.File, write func() error) error {
	start, _ := out.Seek(0, io.SeekCurrent)
	err := write()
	end, _ := out.Seek(0, io.SeekCurrent)
	p.say("rows", []int64{start, end})
	return err
}

func (p *parent) fail(command *cobra.Command, err error, scrub func(string) string) {
	arguments := []string{}
	for _, name := range option.Names(err) {
		if command.Flags().Lookup(name) != nil {
			arguments = append(arguments, strings.ReplaceAll(name, "-", "_"))
		}
	}
	message := option.Word(err, func(name, value string) string {
		if flag := command.Flags().Lookup(name); value == "" && flag != nil && flag.Value.Type() == "bool" {
			return strings.ReplaceAll(name, "-", "_") + "=True"
		}
		return argument(name, value)
	})
	// To the caller, what comes through the pipe is a frame, and no file.
	const pipe = "standard input"
	message = strings.TrimPrefix(message, pipe+": ")
	failure := map[string]any{"message": printable(withArguments(scrub(message))), "arguments": arguments}
	if bad, ok := errors.AsType[*lakeweir.RowError](err); ok {
		failure["row"], failure["line"], failure["column"] = bad.Row, bad.Line, bad.Column
		if bad.File != pipe {
			failure["file"] = scrub(bad.File)
		}
	}
	if errors.Is(err, lakeweir.ErrNoTable) {
		failure["no_table"] = true
	}
	if errors.Is(err, lakeweir.ErrCheckFailed) {
		failure["check_failed"] = true
	}
	p.say("error", failure)
}

// argument is Python's spelling of an option.
func argument(name, value string) string {
	name = strings.ReplaceAll(name, "-", "_")
	_, notNumber := strconv.Atoi(value)
	switch {
	case value == "":
		return name + "=…"
	case notNumber == nil:
		return name + "=" + value
	default:
		return fmt.Sprintf(`%s="%s"`, name, strings.Trim(value, "'"))
	}
}

// withArguments rewords the flags in a text that does not carry them as data, such as a
// warning or the flag library's errors. Users' values stand in quotes, and stay.
func withArguments(text string) string {
	quotedOrFlag := regexp.MustCompile(`"(?:-[a-z], )?--[a-z-]+" flag|"(?:[^"\\]|\\.)*"|\B--[a-z][a-z-]*`)
	return quotedOrFlag.ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasSuffix(found, `"`) {
			return found
		}
		_, name, _ := strings.Cut(strings.TrimSuffix(found, `" flag`), "--")
		return argument(name, "")
	})
}
