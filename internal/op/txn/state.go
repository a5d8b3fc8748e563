package txn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	stateKind   = "state"
	messageKind = "message"
)

// State is all that a task needs. It holds no credentials, and never changes.
type State struct {
	// Table is the name under which the coordinator opened the table.
	Table       string         `json:"table"`
	Request     commit.Request `json:"request"`
	Target      commit.Target  `json:"target"`
	Compression string         `json:"compression,omitempty"`
	TargetSize  int64          `json:"target_size,omitempty"`
	// Keys is set if the write must leave one row for each key.
	Keys *keyed.Rules `json:"keys,omitempty"`
	// Tasks, if not 0, is how many tasks there are. The commit needs a message of each.
	Tasks int `json:"tasks,omitempty"`
	// RefuseEmpty keeps an overwrite without rows from emptying the table.
	RefuseEmpty bool `json:"refuse_empty,omitempty"`
	// Storage is how the table's catalog wants files stored.
	Storage map[string]string `json:"storage,omitempty"`
	// Branch is where the commit goes, and Checked says that it was begun with a check.
	Branch  string `json:"branch,omitempty"`
	Checked bool   `json:"checked,omitempty"`
	// Listed says that the table keeps a list of loaded files, so that tasks name theirs.
	Listed bool `json:"listed,omitempty"`
	// Furthest holds values of identity columns that the table has beyond its marks.
	Furthest format.Marks `json:"furthest,omitempty"`

	// counters is nil once tasks may run in other processes.
	counters project.Counters
}

// MarshalBinary encodes the state.
func (s *State) MarshalBinary() ([]byte, error) { return envelope.Seal(stateKind, s) }

// UnmarshalBinary decodes a state of this or any earlier release.
func (s *State) UnmarshalBinary(data []byte) error {
	*s = State{}
	if err := envelope.Open(stateKind, data, s); err != nil {
		return err
	}
	if s.Request.ID == "" || s.Target.Layout == nil || s.Request.TokenWas != nil && s.Request.Token == nil {
		return errors.New("the state is incomplete")
	}
	if s.Keys != nil {
		return s.Keys.Check(s.Target.Layout)
	}
	return nil
}

// Message is what one attempt at a task has written.
type Message struct {
	Txn   string            `json:"txn"`
	Task  int               `json:"task"`
	Files []format.DataFile `json:"files,omitempty"`
	keyed.Written
	// ByPosition marks the message of a PositionWriter, which has only Positions.
	// A task may have one such message beside that of its rows.
	ByPosition bool        `json:"by_position,omitempty"`
	Positions  update.Rows `json:"positions,omitempty"`
	// Origins has one entry for each file, if they or their originals were written by
	// others. InPlace is set if they are still theirs, and so not ours to remove. Such a
	// message stays in its process.
	Origins []addfiles.Origin `json:"-"`
	InPlace bool              `json:"-"`
	// WithoutIDs is set if a file lacks the table's field ids.
	WithoutIDs bool `json:"without_ids,omitempty"`
	// Numbered is set if the task has given a row a value in an identity column, and
	// OwnNumbers if a row has brought one.
	Numbered   bool `json:"numbered,omitempty"`
	OwnNumbers bool `json:"own_numbers,omitempty"`
	// Rejected counts the input rows that were set aside, and Skipped those that are no data.
	Rejected int64 `json:"rejected,omitempty"`
	Skipped  int64 `json:"skipped,omitempty"`
	// Note names the task's inputs.
	format.Note
	// Took is set if the state is Listed, and the task has read files.
	Took []TakenFile `json:"took,omitempty"`
	// Stages says where the time went. It stays in the task's process.
	Stages []pipeline.Stage `json:"-"`
}

// ListApp is the name of the token that holds a table's list of loaded files.
const ListApp = "lakeweir.files"

// TakenFile is an input file, as that list will have it.
type TakenFile struct {
	Location string    `json:"location"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Sum      string    `json:"sum"`
}

// Taken returns the files of the messages that a commit would count.
func (s *State) Taken(messages []*Message) (files []TakenFile, _ error) {
	chosen, err := s.oneAttemptEach(messages)
	for _, m := range chosen {
		files = append(files, m.Took...)
	}
	return files, err
}

// MarshalBinary encodes the message.
func (m *Message) MarshalBinary() ([]byte, error) { return envelope.Seal(messageKind, m) }

// UnmarshalBinary decodes a message of this or any earlier release.
func (m *Message) UnmarshalBinary(data []byte) error {
	*m = Message{}
	return envelope.Open(messageKind, data, m)
}

// paths lists every file that the attempt has made.
func (m *Message) paths() []string {
	if m.InPlace {
		return nil
	}
	return format.Paths(slices.Concat(m.Files, m.KeyFiles))
}

// oneAttemptEach returns the first message of each task, in the order of tasks.
func (s *State) oneAttemptEach(messages []*Message) ([]*Message, error) {
	for _, m := range messages {
		if m == nil {
			return nil, errors.New("a message is missing; commit only when every task has finished")
		}
		if m.Txn != s.Request.ID {
			return nil, fmt.Errorf("the message of task %d is from another transaction (%s, not %s)", m.Task, m.Txn, s.Request.ID)
		}
	}
	type part struct {
		task       int
		byPosition bool
	}
	taken := map[part]bool{}
	var chosen []*Message
	for _, m := range messages {
		p := part{m.Task, m.ByPosition}
		if !taken[p] {
			taken[p] = true
			chosen = append(chosen, m)
		}
	}
	slices.SortStableFunc(chosen, func(a, b *Message) int { return cmp.Compare(a.Task, b.Task) })
	seen := map[string]bool{}
	for _, path := range pathsOf(chosen) {
		if seen[path] {
			return nil, fmt.Errorf("the messages name %s twice; each file belongs to one task", path)
		}
		seen[path] = true
	}
	return chosen, nil
}

func pathsOf(messages []*Message) []string {
	return slices.Concat(lists.Map(messages, (*Message).paths)...)
}

func filesOf(messages []*Message) []format.DataFile {
	return slices.Concat(lists.Map(messages, func(m *Message) []format.DataFile { return m.Files })...)
}
