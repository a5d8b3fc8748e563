package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// maxLine bounds one event.
const maxLine = 16 << 20

// event is one line of a request.
type event struct {
	Op    string          `json:"op"`
	Txn   string          `json:"txn"`
	Row   json.RawMessage `json:"row"`
	Key   json.RawMessage `json:"key"`
	LSN   int64           `json:"lsn"`
	Files []string        `json:"files"`
}

// receipt is the answer to a request that writes.
type receipt struct {
	CommittedLSN int64 `json:"committed_lsn"`
	Skipped      int   `json:"skipped"`
}

func (a *api) postEvents(w http.ResponseWriter, r *http.Request, s *stream.Stream) error {
	if err := paceOf(r).reserve(r); err != nil {
		return err
	}
	s.Freshen(r.Context())
	b := newBatcher(a.Env, s)
	defer b.close()
	if err := a.readEvents(r, b); err != nil {
		b.undo(context.WithoutCancel(r.Context()))
		if b.named {
			return err
		}
		return repeatable(err)
	}
	return answer(w, http.StatusOK, receipt{CommittedLSN: s.Status().Committed, Skipped: b.skipped})
}

func (a *api) readEvents(r *http.Request, b *batcher) error {
	ctx, lines := r.Context(), bufio.NewScanner(r.Body)
	lines.Buffer(nil, maxLine)
	var parser eventParser
	// A body that fails is cut anywhere, so its last line is not looked at.
	for line := int64(1); lines.Scan() && lines.Err() == nil; line++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(text) == 0 {
			continue
		}
		e, err := parser.parse(text)
		if err != nil {
			return atLine(line, Invalid(err))
		}
		if e.Op == "load" {
			err = a.load(ctx, b, e, line)
		} else {
			err = b.add(ctx, e, line)
		}
		if err != nil {
			return err
		}
	}
	err := lines.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return refusal(http.StatusRequestEntityTooLarge, "an event is longer than %d MiB", maxLine>>20)
	case err != nil:
		return Invalid(fmt.Errorf("read the body: %w", err))
	case b.unnamed:
		return Invalid(errors.New(`events without "txn" must end with a commit or an abort in the same request`))
	default:
		return b.send(ctx, true)
	}
}

func (a *api) load(ctx context.Context, b *batcher, e event, line int64) error {
	if b.unnamed || e.Txn != "" || e.Row != nil || e.Key != nil || len(e.Files) == 0 || e.LSN < 1 {
		return atLine(line, Invalid(errors.New(`a load is a transaction of its own, with "files" and an "lsn"`)))
	}
	for i, file := range e.Files {
		var err error
		if e.Files[i], err = a.allowed(file); err != nil {
			return atLine(line, err)
		}
	}
	if err := b.send(ctx, false); err != nil {
		return err
	}
	done, err := b.stream.Load(ctx, e.LSN, e.Files)
	b.skipped += done.Skipped
	return atLine(line, err)
}

// atLine puts the line of an event in its error.
func atLine(line int64, err error) error {
	bad, isRow := errors.AsType[*source.RowError](err)
	switch {
	case err == nil:
		return nil
	case isRow && bad.File == "" && bad.Column != "":
		return refusal(http.StatusBadRequest, "line %d, column %q: %w", cmp.Or(bad.Line, line), bad.Column, bad.Err)
	case isRow && bad.File == "":
		return refusal(http.StatusBadRequest, "line %d: %w", cmp.Or(bad.Line, line), bad.Err)
	default:
		return fmt.Errorf("line %d: %w", line, err)
	}
}

// eventParser refuses unknown fields, which only a Decoder can, without making one a line.
type eventParser struct {
	line    bytes.Reader
	decoder *json.Decoder
	read    int64
}

func (p *eventParser) parse(line []byte) (e event, err error) {
	if p.decoder == nil {
		p.decoder = json.NewDecoder(&p.line)
		p.decoder.DisallowUnknownFields()
	}
	p.line.Reset(line)
	p.read += int64(len(line))
	if line[0] != '{' {
		return e, errors.New("an event must be a JSON object")
	}
	if err := p.decoder.Decode(&e); err != nil {
		return e, fmt.Errorf("not an event: %w", err)
	}
	if p.decoder.InputOffset() != p.read {
		return e, errors.New("there is more than one event on the line")
	}
	return e, nil
}
