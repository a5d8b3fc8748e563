package iceberg

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// Our own keys in a snapshot's summary.
const (
	summaryID          = "lakeweir.commit-id"
	summaryOperation   = "lakeweir.operation"
	summaryEngine      = "lakeweir.engine"
	summaryLabel       = "lakeweir.label"
	summaryNote        = "lakeweir.note"
	summaryIncludes    = "lakeweir.includes"
	summaryRowsAdded   = "lakeweir.rows-added"
	summaryRowsDeleted = "lakeweir.rows-deleted"
	summaryBytesAdded  = "lakeweir.bytes-added"
)

// The specification's keys that are read as well as written.
const (
	summaryKind      = "operation"
	engineName       = "engine-name"
	addedDataFiles   = "added-data-files"
	deletedDataFiles = "deleted-data-files"
	addedDeleteFiles = "added-delete-files"
	totalDataFiles   = "total-data-files"
	totalDeleteFiles = "total-delete-files"
	totalRecords     = "total-records"
	manifestsCreated = "manifests-created"
	manifestsKept    = "manifests-kept"
)

// The specification's operations.
const (
	kindAppend    = "append"
	kindReplace   = "replace"
	kindOverwrite = "overwrite"
	kindDelete    = "delete"
)

func commitOf(tableID string, s *metadata.Snapshot) format.Commit {
	count := func(key string) int64 {
		n, _ := s.Count(key)
		return n
	}
	kind := s.Summary[summaryKind]
	commit := format.Commit{
		Ref: refOf(tableID, s), ID: s.Summary[summaryID], Time: time.UnixMilli(s.Time).UTC(),
		Operation: format.Operation(cmp.Or(s.Summary[summaryOperation], strings.ToLower(kind))),
		Label:     s.Summary[summaryLabel], DataChange: kind != kindReplace, Tokens: tokensOf(s), First: isFirst(s),
		Counts: format.Counts{FilesAdded: count(addedDataFiles), FilesRemoved: count(deletedDataFiles)},
	}
	if commit.ID != "" {
		commit.Engine = s.Summary[summaryEngine]
		commit.RowsAdded, commit.RowsDeleted = count(summaryRowsAdded), count(summaryRowsDeleted)
		commit.BytesAdded = cmp.Or(count(summaryBytesAdded), count("added-files-size"))
		commit.DataChange = commit.DataChange && commit.FilesAdded+commit.FilesRemoved+count(addedDeleteFiles) > 0
		_ = json.Unmarshal([]byte(s.Summary[summaryNote]), &commit.Note) // a history is of use without it
		if included := s.Summary[summaryIncludes]; included != "" {
			commit.Includes = strings.Split(included, ",")
		}
		if restored, restores := s.Count(summaryRestores); restores {
			commit.Restores, commit.FilesAdded, commit.FilesRemoved = &restored, count(summaryFilesAdded), count(summaryFilesRemoved)
			commit.DataChange = commit.Counts != format.Counts{}
		}
		return commit
	}
	commit.Engine, commit.BytesAdded = s.Summary[engineName], count("added-files-size")
	if commit.DataChange {
		commit.RowsAdded = count("added-records")
		commit.RowsDeleted = max(0, count("deleted-records")+count("added-position-deletes")-count("removed-position-deletes"))
	}
	return commit
}

// totalsOf returns the totals of a summary that a manifest list determines.
func totalsOf(list []manifest.File) map[string]int64 {
	totals := map[string]int64{totalDataFiles: 0, totalRecords: 0, totalDeleteFiles: 0}
	for i := range list {
		if list[i].Content == manifest.Data {
			totals[totalDataFiles] += list[i].LiveFiles()
			totals[totalRecords] += list[i].LiveRows()
		} else {
			totals[totalDeleteFiles] += list[i].LiveFiles()
		}
	}
	return totals
}

// tally counts the files that a commit adds and removes, under the summary's keys.
type tally struct {
	counts     map[string]int64
	partitions map[partitionKey]bool
}

func newTally() tally { return tally{map[string]int64{}, map[partitionKey]bool{}} }

func (t tally) note(e *manifest.Entry) {
	verb, dataVerb := "added-", "added-"
	if !e.Live() {
		verb, dataVerb = "removed-", "deleted-"
	}
	t.partitions[partitionOf(e)] = true
	t.counts[verb+"files-size"] += cmp.Or(e.Length, e.Size)
	files, rows := verb+"position-delete-files", verb+"position-deletes"
	switch {
	case e.Content == manifest.Data:
		files, rows = dataVerb+"data-files", dataVerb+"records"
	case e.Content == manifest.EqualityDeletes:
		files, rows = verb+"equality-delete-files", verb+"equality-deletes"
	case e.IsVector():
		files = verb + "dvs"
	}
	t.counts[files]++
	t.counts[rows] += e.Rows
	if e.Content != manifest.Data {
		t.counts[verb+"delete-files"]++
	}
}

// summarize describes a change whose snapshot has the given manifests.
func (t tally) summarize(change *format.Change, parent *metadata.Snapshot, list []manifest.File) map[string]string {
	summary := map[string]string{
		summaryKind: kindOf(change), engineName: "lakeweir",
		summaryID: change.ID, summaryOperation: string(change.Operation),
	}
	setText := func(key, text string) {
		if text != "" {
			summary[key] = text
		}
	}
	set := func(key string, n int64) { summary[key] = strconv.FormatInt(n, 10) }
	setText(summaryEngine, change.Engine)
	setText(summaryLabel, change.Label)
	setText(summaryIncludes, strings.Join(change.Includes, ","))
	if !change.Note.Empty() {
		summary[summaryNote] = string(metadata.Marshal(change.Note))
	}
	if change.Operation == format.ReplacePartitions {
		summary["replace-partitions"] = "true"
	}
	t.counts[summaryRowsAdded], t.counts[summaryRowsDeleted] = change.RowsAdded, change.RowsDeleted
	t.counts["changed-partition-count"] = int64(len(t.partitions))
	if len(change.Deletes) > 0 {
		t.counts[summaryBytesAdded] = change.Counts().BytesAdded
	}
	for key, n := range t.counts {
		if n != 0 {
			set(key, n)
		}
	}
	for key, total := range totalsOf(list) {
		set(key, total)
	}
	// These only run on from the parent's, and are lost once a writer leaves them out.
	for _, what := range []string{"files-size", "position-deletes", "equality-deletes"} {
		before, known := int64(0), true
		if parent != nil {
			before, known = parent.Count("total-" + what)
		}
		if total := before + t.counts["added-"+what] - t.counts["removed-"+what]; known && total >= 0 {
			set("total-"+what, total)
		}
	}
	return summary
}

func kindOf(change *format.Change) string {
	removes := len(change.Remove)+len(change.Deletes) > 0
	switch {
	case change.Operation == format.Compact:
		return kindReplace
	case removes && len(change.Add) == 0:
		return kindDelete
	case removes || change.Operation == format.Overwrite || change.Operation == format.ReplacePartitions:
		return kindOverwrite
	}
	return kindAppend
}
