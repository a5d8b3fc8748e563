package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	positionVersion = 1
	// maxShares is as many positions as a snapshot of Iceberg carries along.
	maxShares = 64
)

// appOf returns the application whose token has a share's position.
func appOf(share int) string {
	if share == 1 {
		return "lakeweir.kafka"
	}
	return fmt.Sprintf("lakeweir.kafka.%d", share)
}

// position is the payload of a share's token.
type position struct {
	Version int    `json:"version"`
	Topic   string `json:"topic"`
	// Cluster and ID tell the topic from another of its name.
	Cluster string `json:"cluster,omitempty"`
	ID      string `json:"id,omitempty"`
	// Shares is how many tokens the partitions are divided among. It changes in all at once.
	Shares int `json:"shares"`
	// Next has the offset of the first record that the table lacks. It is 0 where it is left out.
	Next map[int32]int64 `json:"next"`
	// Epochs has that of the leader who wrote the record before, where that is known.
	Epochs map[int32]int32 `json:"epochs,omitempty"`

	// Envelope and Columns are the options that the rows were made with.
	Envelope  string      `json:"envelope,omitempty"`
	Columns   []string    `json:"columns,omitempty"`
	Truncated *truncation `json:"truncated,omitempty"`
	// Began is the time, in milliseconds, before which the table has left records out.
	Began int64 `json:"began,omitempty"`
	// Current is when the table last had all of the topic, or else when it was begun.
	Current int64 `json:"current,omitempty"`
	// ForeignKeys is set while the records' keys are not those of their rows.
	ForeignKeys bool `json:"foreign_keys,omitempty"`
}

// truncation is the latest in a topic of several partitions.
type truncation struct {
	message.Mark
	// Millis is its record's timestamp.
	Millis int64 `json:"millis"`
}

func parsePosition(payload []byte) (p position, err error) {
	err = json.Unmarshal(payload, &p)
	switch {
	case p.Version > positionVersion:
		return p, errors.New("its offsets were written by a later release of lakeweir; upgrade")
	case err != nil || p.Version < 1 || p.Shares < 1 || p.Shares > maxShares:
		return p, lost("its offsets are damaged")
	default:
		return p.clone(), nil
	}
}

func (p position) String() string {
	text, _ := json.Marshal(p) // Its types cannot fail.
	return string(text)
}

func (p position) clone() position {
	next, epochs := map[int32]int64{}, map[int32]int32{}
	maps.Copy(next, p.Next)
	maps.Copy(epochs, p.Epochs)
	p.Next, p.Epochs = next, epochs
	return p
}

// seek moves a partition to an offset whose epoch is not known.
func (p position) seek(partition int32, offset int64) {
	p.Next[partition] = offset
	delete(p.Epochs, partition)
}

func (p position) isOf(s sight) bool {
	same := func(a, b string) bool { return a == b || a == "" || b == "" }
	return same(p.Cluster, s.cluster) && same(p.ID, s.identity())
}

func shareOf(partition int32, shares int) int { return int(partition)%shares + 1 }

// part returns a share of a position that has all partitions.
func (p position) part(share int) position {
	p = p.clone()
	for partition := range p.Next {
		if shareOf(partition, p.Shares) != share {
			delete(p.Next, partition)
			delete(p.Epochs, partition)
		}
	}
	return p
}

// holding is the tokens of all shares in one version of a table.
type holding struct {
	tokens []format.Position
	// whole has every partition. Its Version is 0 if the table has no position.
	whole position
}

// holdingOf reads the tokens of as many shares as there are, or are to be.
func holdingOf(ctx context.Context, opened table.Opened, shares int) (h holding, err error) {
	for share := 1; share <= max(shares, h.whole.Shares); share++ {
		token, err := opened.Snapshot.Position(ctx, appOf(share))
		if err != nil {
			return h, err
		}
		h.tokens = append(h.tokens, token)
		if share > 1 && share > h.whole.Shares || share == 1 && !token.Found() {
			continue
		}
		part, err := parsePosition(token.Payload)
		if err != nil {
			h.whole = position{}
			if !errors.Is(err, follow.ErrLostPosition) {
				return h, err
			}
			h.tokens[0].Lost = true
			continue
		}
		if share == 1 {
			h.whole = part
		}
		maps.Copy(h.whole.Next, part.Next)
		maps.Copy(h.whole.Epochs, part.Epochs)
	}
	return h, nil
}

// forgotten reports whether the table has had a position, and no longer knows it.
func (h holding) forgotten() bool {
	return h.whole.Version == 0 && (h.tokens[0].Undone > 0 || h.tokens[0].Lost)
}

// replace gives every share a new token in one commit, which stops whoever has read an
// old one. If another commit has come first, the error is ErrRestart.
func (h holding) replace(ctx context.Context, opened table.Opened, o txn.Options, whole position) error {
	var tokens []format.Token
	for i, was := range h.tokens {
		tokens = append(tokens, format.Token{App: was.App, N: max(was.N, was.Undone, 0) + 1, Payload: []byte(whole.part(i + 1).String())})
	}
	o.Token, o.KeysUnique, o.Label = &tokens[0], true, "offsets"
	transaction, err := txn.Begin(ctx, opened, o)
	if err != nil {
		return err
	}
	for _, token := range tokens[1:] {
		transaction.Record(token)
	}
	transaction.Require(h.checkUnchanged)
	result, err := transaction.Commit(ctx)
	if errors.Is(err, commit.ErrConflict) || err == nil && result.AlreadyCommitted() {
		return follow.ErrRestart
	}
	return err
}

func (h holding) checkUnchanged(ctx context.Context, attempt commit.Attempt) error {
	for _, was := range h.tokens {
		now, err := attempt.Snapshot.Position(ctx, was.App)
		if err != nil {
			return err
		}
		if now.N != was.N {
			return commit.ErrConflict
		}
	}
	return nil
}
