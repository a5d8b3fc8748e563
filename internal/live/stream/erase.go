package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/wal"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/op/erase"
	"github.com/lakeweir/lakeweir/internal/table"
)

var errInLog = errors.New("the stream's log has events of them that are not yet flushed; flush the stream, or start it and close it")

// Erase cleans the state folders of a table's streams, which may be running, and names what
// it cannot. given is a folder that has more of them, or "".
func Erase(ctx context.Context, disk store.Store, given string, e erase.Streams) (holders []erase.Holder, err error) {
	layout := e.Snapshot.Layout()
	claimed, err := (&claims{store: e.Env.Store, folder: store.Join(layout.Location, table.ClaimsFolder)}).latest(ctx)
	if err != nil {
		return nil, err
	}
	var folders []string
	for _, place := range []string{store.Join(layout.Location, table.StreamFolder), claimed.Folder, given} {
		found, err := stateFolders(ctx, disk, place, e.Snapshot.Ref().TableID)
		if err != nil {
			return nil, err
		}
		if place == given && given != "" && len(found) == 0 {
			return nil, option.Errorf("%s has no state of a stream of this table; give the {state-dir} that serve or follow was given", given)
		}
		folders = append(folders, found...)
	}
	host, _ := os.Hostname() // without it the folder counts as another machine's
	switch elsewhere := claimed.Folder != "" && claimed.Host != host && !strings.HasSuffix(claimed.Folder, table.StreamFolder); {
	case len(folders) > 0:
	case elsewhere:
		holders = append(holders, erase.Holder{Name: claimed.Host + ":" + claimed.Folder, Remedy: option.Errorf(
			"a stream's log and key index are there; erase on that machine too or, if the folder is gone, remove %s",
			store.Join(layout.Location, table.ClaimsFolder))})
	case claimed.Folder == "" && commit.RefuseMirror(layout) != nil && e.Name != layout.Location:
		holders = append(holders, erase.Holder{Name: "the mirror's key index", Remedy: option.Errorf(
			"it is on the machine that follows the source; erase there, and give its folder with {state-dir}")})
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		if e.Live != nil {
			if err := keyindex.Prune(ctx, disk, folder, e.Live); err != nil {
				return nil, err
			}
		}
		found, err := searchLog(ctx, disk, folder, e)
		if err != nil {
			return nil, err
		}
		holders = append(holders, found...)
	}
	return holders, nil
}

// stateFolders returns those of one table that are at or below a place.
func stateFolders(ctx context.Context, disk store.Store, place, tableID string) (folders []string, err error) {
	if place == "" || store.Scheme(place) != "" {
		return nil, nil
	}
	if place, err = store.Canonical(place); err != nil {
		return nil, err
	}
	stored, err := store.ListAll(ctx, disk, place)
	for _, info := range stored {
		if store.Base(info.Location) != "state" {
			continue
		}
		body, err := disk.ReadAll(ctx, info.Location)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var saved state
		if envelope.Open(stateKind, body, &saved) == nil && saved.TableID == tableID {
			folders = append(folders, store.Dir(info.Location))
		}
	}
	return folders, err
}

var errFound = errors.New("found")

func searchLog(ctx context.Context, disk store.Store, folder string, e erase.Streams) (holders []erase.Holder, err error) {
	now, err := newShape(e.Snapshot.Layout())
	if err != nil {
		return nil, err
	}
	segments, err := store.ListAll(ctx, disk, store.Join(folder, "log"))
	if err != nil {
		return nil, err
	}
	for _, segment := range segments {
		s := &logSearch{Streams: e, logged: now, now: now}
		err := wal.ReadSegment(ctx, disk, segment.Location, s.visit)
		if errors.Is(err, errFound) {
			holders = append(holders, erase.Holder{Name: segment.Location, Remedy: errInLog, Changed: segment.Modified})
		} else if err != nil {
			return nil, err
		}
	}
	return holders, nil
}

type logSearch struct {
	erase.Streams
	// logged is the shape of the segment's latest write.
	logged, now *shape
}

func (s *logSearch) visit(_ uint64, encoded []byte) (err error) {
	line, body, _ := bytes.Cut(encoded, []byte{'\n'})
	next := record{step: &step{}}
	if err := json.Unmarshal(line, &next); err != nil || next.Action != writeAction {
		return err
	}
	if next.Shape != nil {
		if s.logged, err = parseShape(next.Shape); err != nil {
			return err
		}
	}
	changed, err := s.logged.decode(bytes.NewReader(body))
	if err == nil {
		changed, err = s.logged.conform(changed, s.now)
	}
	var found bool
	if err == nil && changed.rows != nil {
		found, err = s.Holds(changed.rows, s.now.layout.Schema)
	}
	if err == nil && !found && changed.keys != nil {
		found, err = s.Holds(changed.keys, s.now.ranked.Columns)
	}
	if found {
		return errFound
	}
	return err
}
