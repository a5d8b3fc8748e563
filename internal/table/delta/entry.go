package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
)

// fetchers is how many files of the log are read or removed at once.
const fetchers = 16

// entry is a JSON file of the log: a commit, a range of commits or a checkpoint.
type entry struct {
	logFile
	info commitInfo
	// others holds the actions that name no file.
	others []action
	// files decodes the add, remove and cdc actions, the first time it is called.
	files func() ([]action, error)
}

func (t *Table) readEntries(ctx context.Context, files []logFile) ([]*entry, error) {
	return parallel.Map(ctx, fetchers, files, t.readEntry)
}

func (t *Table) readEntry(ctx context.Context, file logFile) (*entry, error) {
	body, err := t.store.ReadAll(ctx, file.Location)
	if err != nil {
		return nil, missing(file.Location, err)
	}
	return parseEntry(file, body)
}

func parseEntry(file logFile, body []byte) (*entry, error) {
	e := &entry{logFile: file}
	var fileLines [][]byte
	var found actionCounts
	count, rest := 0, bytes.TrimSpace(body)
	for len(rest) > 0 {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		count++
		// The last line is always decoded, since that is where a cut shows.
		if len(rest) > 0 && startsFileAction(line) {
			fileLines = append(fileLines, line)
			found.count(bytes.HasPrefix(line, []byte(`{"add"`)), bytes.HasPrefix(line, []byte(`{"remove"`)))
			continue
		}
		var a action
		if err := json.Unmarshal(line, &a); err != nil {
			return nil, damaged(file.Location, fmt.Errorf("action %d: %w", count, err))
		}
		if a.namesFile() {
			fileLines = append(fileLines, line)
			found.count(a.Add != nil, a.Remove != nil)
		}
		if bytes.HasPrefix(a.CommitInfo, []byte("{")) {
			e.info = parseCommitInfo(a.CommitInfo)
		}
		a.Add, a.Remove, a.Feed, a.CommitInfo = nil, nil, nil, nil
		e.others = append(e.others, a)
	}
	if count == 0 {
		return nil, damaged(file.Location, errors.New("it is empty"))
	}
	if own := e.info.Own; own != nil && own.Version > ownInfoVersion {
		return nil, fmt.Errorf("%s was written by a later release of lakeweir; upgrade", file.Location)
	}
	e.files = sync.OnceValues(func() ([]action, error) { return parseFileActions(file.Location, fileLines) })
	if err := e.checkWhole(count, found); err != nil {
		return nil, damaged(file.Location, err)
	}
	return e, nil
}

func startsFileAction(line []byte) bool {
	return bytes.HasPrefix(line, []byte(`{"add":{`)) || bytes.HasPrefix(line, []byte(`{"remove":{`)) ||
		bytes.HasPrefix(line, []byte(`{"cdc":{`))
}

func parseFileActions(location string, lines [][]byte) ([]action, error) {
	actions := make([]action, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal(line, &actions[i]); err != nil {
			return nil, damaged(location, fmt.Errorf("file action %d: %w", i+1, err))
		}
	}
	return actions, nil
}

func damaged(location string, reason error) error {
	return fmt.Errorf("%s is damaged: %w; restore it from a copy", location, reason)
}
