package delta

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	// erasedTag marks an add whose file an erasure has removed. No version that has it can be read.
	erasedTag = "lakeweir.erased"
	// erasedFolder never exists. It is in the paths that stand for those which gave a value away.
	erasedFolder = "_erased"
	erasedText   = "(erased)"
)

func (a *add) erased() bool { return a.Tags[erasedTag] != "" }

func (s *snapshot) errErased() error {
	return fmt.Errorf("version %d had rows that were erased since: %w", s.version, format.ErrHistoryGone)
}

func (e *entry) erases() bool { return e.info.Own != nil && e.info.Own.Operation == format.Erase }

// followsErasure reports whether the snapshot's checkpoint may have been removed.
func (s *snapshot) followsErasure() bool { return slices.ContainsFunc(s.tail, (*entry).erases) }

// scrub writes a commit anew, with the same actions and without what is marked.
func (c *cleaner) scrub(ctx context.Context, f *record) error {
	st := c.base.table.store
	body, err := st.ReadAll(ctx, f.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var clean []byte
	for line := range bytes.Lines(body) {
		scrubbed, err := c.scrubLine(f, bytes.TrimSpace(line))
		if err != nil {
			return damaged(f.Location, err)
		}
		clean = append(append(clean, scrubbed...), '\n')
	}
	if restated := c.metadataToRestate(f); restated != nil {
		line, err := marshal(action{Metadata: restated})
		if err != nil {
			return err
		}
		// commitInfo must stay first.
		first, rest, _ := bytes.Cut(clean, []byte("\n"))
		clean = slices.Concat(first, []byte("\n"), bytes.TrimSpace(line), []byte("\n"), rest)
	}
	if err := format.PutHint(ctx, st, f.Location, clean); err != nil {
		return err
	}
	if store.Scheme(f.Location) == "" {
		_ = os.Chtimes(f.Location, f.Modified, f.Modified) // Spark takes it for the commit's time, but can do without
	}
	return nil
}

// metadataToRestate returns the unchanged metaData for a commit whose removes lose their paths.
// A writer that began before it finds its conflicts by those, and would bring the files back.
// With metaData in the commit, every engine takes it for a conflict.
func (c *cleaner) metadataToRestate(commit *record) (restated *metadata) {
	if commit.metadata != nil || !slices.ContainsFunc(commit.mentions, func(m mention) bool { return m.removes && c.Hidden[m.location] }) {
		return nil
	}
	for _, r := range c.records {
		if r.metadata != nil && r.kind != compactedFile && r.version >= 0 && r.version <= commit.version {
			restated = r.metadata
		}
	}
	return restated
}

// scrubLine keeps the members that it does not know.
func (c *cleaner) scrubLine(of *record, line []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	if len(line) == 0 {
		return line, nil
	}
	if err := json.Unmarshal(line, &members); err != nil {
		return nil, err
	}
	if members["commitInfo"] != nil {
		if info, changed := c.scrubInfo(of); changed {
			return marshal(object{"commitInfo": info})
		}
	}
	for _, kind := range []string{"add", "remove", "cdc"} {
		fields, _ := decodeObject(string(members[kind]))
		uri, isFile := fields["path"].(string)
		location, err := resolvePath(c.base.table.location, uri)
		if isFile && err == nil && c.Held[location] {
			c.scrubAction(fields, location, kind == "add")
			return marshal(object{kind: fields})
		}
	}
	return line, nil
}

func (c *cleaner) scrubAction(fields object, location string, adds bool) {
	stats, _ := fields["stats"].(string)
	delete(fields, "stats")
	if rows := numRecords(stats); rows >= 0 {
		fields["stats"] = fmt.Sprintf(`{%q:%d}`, statRows, rows)
	}
	if adds {
		fields["tags"] = object{erasedTag: "true"}
	}
	if !c.Hidden[location] {
		return
	}
	fields["path"] = fmt.Sprintf("%s/%.16x.parquet", erasedFolder, sha256.Sum256([]byte(location)))
	values, _ := fields["partitionValues"].(object)
	for name := range values {
		values[name] = nil
	}
}

// fixedMembers of commitInfo hold no text of a user's rows, or must stay as they are.
var fixedMembers = []string{
	"operation", "txnId", "engine", "engineInfo", "isolationLevel", "operationMetrics", "tags", "tokens",
	"mode", "partitionBy", "properties", "version",
}

var messageMembers = []string{"userMetadata", "message", "label"}

// scrubInfo returns a commitInfo without the texts that quote a value, and whether it had any.
// A commit that has touched the rows may name them by any other of their values: in its
// predicates and, if it is about single rows, in its message.
func (c *cleaner) scrubInfo(r *record) (info object, changed bool) {
	info, _ = decodeObject(string(r.info))
	touches := !r.erasure && slices.ContainsFunc(r.mentions, func(m mention) bool { return c.Held[m.location] })
	picksRows := info["operation"] == "DELETE" || info["operation"] == "UPDATE"
	mayName := func(member string) bool {
		return strings.Contains(strings.ToLower(member), "predicate") || picksRows && slices.Contains(messageMembers, member)
	}
	var clean func(member string, value any) any
	clean = func(member string, value any) any {
		switch value := value.(type) {
		case object:
			for name, inner := range value {
				if !slices.Contains(fixedMembers, name) {
					value[name] = clean(name, inner)
				}
			}
		case []any:
			for i, item := range value {
				value[i] = clean(member, item)
			}
		case string:
			if value != erasedText && value != "[]" && (touches && mayName(member) || c.Quotes(value)) {
				changed = true
				return erasedText
			}
		}
		return value
	}
	clean("", info)
	return info, changed
}
