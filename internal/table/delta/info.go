package delta

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// commitInfo is what a commit says about itself. Writers are free in this, so
// any part may be absent.
type commitInfo struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitzero"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        object            `json:"operationParameters"`
	ReadVersion       *int64            `json:"readVersion,omitzero"`
	IsolationLevel    string            `json:"isolationLevel"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	Metrics           object            `json:"operationMetrics"`
	UserMetadata      string            `json:"userMetadata,omitzero"`
	Tags              map[string]string `json:"tags,omitzero"`
	EngineInfo        string            `json:"engineInfo"`
	TxnID             string            `json:"txnId"`
	Own               *ownInfo          `json:"lakeweir,omitzero"`
}

// ownInfo is the part of commitInfo that only our commits have.
type ownInfo struct {
	Version   int              `json:"version"`
	Operation format.Operation `json:"operation"`
	Engine    string           `json:"engine,omitzero"`
	// Actions counts the lines of the commit, so that a cut between two shows.
	Actions      int   `json:"actions"`
	DataChange   bool  `json:"dataChange"`
	RowsAdded    int64 `json:"rowsAdded"`
	RowsDeleted  int64 `json:"rowsDeleted"`
	FilesAdded   int64 `json:"filesAdded"`
	FilesRemoved int64 `json:"filesRemoved"`
	BytesAdded   int64 `json:"bytesAdded"`
	Fleeting     bool  `json:"fleeting,omitzero"`
	// Settles says that our applications' txn actions take account of every earlier
	// RESTORE. Tokens are then the commit's own, without those that it put right.
	Settles bool           `json:"settles,omitzero"`
	Tokens  []format.Token `json:"tokens,omitzero"`
	// Shows is the format.Shown of a derived side.
	Shows json.RawMessage `json:"shows,omitzero"`
	// Label is here if a message has taken its place in userMetadata.
	Label string `json:"label,omitzero"`
	format.Note
}

const ownInfoVersion = 1

func parseCommitInfo(encoded json.RawMessage) commitInfo {
	var info commitInfo
	// A member of an unexpected type is skipped, and the others are still read.
	_ = json.Unmarshal(encoded, &info)
	return info
}

// describe returns one of our own commits.
func (info *commitInfo) describe(ref format.Ref) format.Commit {
	own, label := info.Own, info.UserMetadata
	if own.Message != "" {
		label = own.Label
	}
	return format.Commit{
		Ref: ref, ID: info.TxnID, Time: time.UnixMilli(info.Timestamp).UTC(),
		Operation: own.Operation, Engine: own.Engine, Label: label, Note: own.Note, DataChange: own.DataChange,
		Tokens: own.Tokens, First: ref.Version == 0,
		Counts: format.Counts{
			RowsAdded: own.RowsAdded, RowsDeleted: own.RowsDeleted,
			FilesAdded: own.FilesAdded, FilesRemoved: own.FilesRemoved, BytesAdded: own.BytesAdded,
		},
	}
}

func (d *draft) commitInfo() commitInfo {
	c, counts := d.change, d.change.Counts()
	touchesOld := len(c.Remove)+len(c.Deletes) > 0 || d.restoreMetrics["numRemovedFiles"]+d.restoreMetrics["numRestoredFiles"] > 0
	info := commitInfo{
		Timestamp: d.now, IsolationLevel: "Serializable", EngineInfo: "lakeweir", TxnID: c.ID, UserMetadata: c.Label,
		IsBlindAppend: !touchesOld && (c.Operation == format.Append || c.Operation == format.Create),
		Own: &ownInfo{
			Version: ownInfoVersion, Operation: c.Operation, Engine: c.Engine, Actions: len(d.actions) + 1, Settles: true, Fleeting: c.Fleeting,
			DataChange: d.dataChange() && (touchesOld || len(c.Add) > 0),
			RowsAdded:  counts.RowsAdded, RowsDeleted: counts.RowsDeleted,
			FilesAdded: counts.FilesAdded, FilesRemoved: counts.FilesRemoved, BytesAdded: counts.BytesAdded,
		},
	}
	info.Own.Note = c.Note
	if c.Message != "" {
		info.UserMetadata, info.Own.Label = c.Message, c.Label
	}
	for _, token := range c.Tokens {
		info.Own.Tokens = append(info.Own.Tokens, format.Token{App: token.App, N: token.N})
	}
	info.Operation, info.Parameters = d.sparkOperation()
	info.Metrics = d.sparkMetrics()
	if c.Engine != "" && c.Engine != info.EngineInfo {
		info.EngineInfo = c.Engine + " " + info.EngineInfo
	}
	if d.base.exists() {
		info.ReadVersion = &d.base.version
	}
	if !d.dataChange() {
		info.IsolationLevel = "SnapshotIsolation"
	}
	if d.shape.active(inCommitTimestamp, propCommitTimes) {
		info.InCommitTimestamp = d.now
	}
	if d.shape.layout.Lineage != nil {
		// Not every upsert or update keeps the ids of the rows that it replaces.
		preserved := c.Operation != format.Upsert && c.Operation != format.Update
		info.Tags = map[string]string{"delta.rowTracking.preserved": strconv.FormatBool(preserved)}
	}
	return info
}

// sparkOperation names the commit as DESCRIBE HISTORY would.
func (d *draft) sparkOperation() (string, object) {
	m := d.shape.metadata
	asJSON := func(value any) string {
		text, _ := marshal(value)
		return string(text)
	}
	partitionBy := asJSON(append([]string{}, m.PartitionColumns...))
	switch d.change.Operation {
	case format.Create:
		return "CREATE TABLE", object{"partitionBy": partitionBy, "properties": asJSON(m.Configuration)}
	case format.Alter:
		if d.base.exists() && !d.base.shape.fields.Equal(d.shape.fields) {
			return "UPDATE SCHEMA", object{}
		}
		return "SET TBLPROPERTIES", object{"properties": asJSON(m.Configuration)}
	case format.Overwrite, format.ReplacePartitions:
		return "WRITE", object{"mode": "Overwrite", "partitionBy": partitionBy}
	case format.Upsert:
		return "MERGE", object{}
	case format.Delete, format.Erase:
		return "DELETE", object{}
	case format.Update:
		return "UPDATE", object{}
	case format.Compact:
		return "OPTIMIZE", object{}
	case format.Restore:
		return "RESTORE", object{"version": d.restored.version, "timestamp": nil}
	default:
		return "WRITE", object{"mode": "Append", "partitionBy": partitionBy}
	}
}

// sparkMetrics gives a change's counts the names that Spark has for its operation.
func (d *draft) sparkMetrics() object {
	c, n := d.change, d.change.Counts()
	counts := map[string]int64{"numAddedFiles": n.FilesAdded, "numRemovedFiles": n.FilesRemoved, "numAddedBytes": n.BytesAdded}
	switch c.Operation {
	case format.Compact:
	case format.Restore:
		counts = d.restoreMetrics
	case format.Delete, format.Erase:
		counts["numDeletedRows"], counts["numDeletionVectorsAdded"] = n.RowsDeleted, int64(len(c.Deletes))
	case format.Update:
		counts["numUpdatedRows"], counts["numDeletionVectorsAdded"] = n.RowsAdded, int64(len(c.Deletes))
	case format.Upsert:
		counts = map[string]int64{
			"numTargetRowsInserted": n.RowsAdded, "numTargetRowsDeleted": n.RowsDeleted,
			"numTargetFilesAdded": n.FilesAdded, "numTargetFilesRemoved": n.FilesRemoved,
			"numTargetBytesAdded": n.BytesAdded, "numTargetDeletionVectorsAdded": int64(len(c.Deletes)),
		}
	default:
		counts = map[string]int64{"numFiles": n.FilesAdded, "numOutputRows": n.RowsAdded, "numOutputBytes": n.BytesAdded}
	}
	metrics := make(object, len(counts))
	for name, count := range counts {
		metrics[name] = strconv.FormatInt(count, 10)
	}
	return metrics
}

// metric adds up those of the named metrics that the commit has. Spark writes
// them as strings, and delta-rs as numbers.
func (info *commitInfo) metric(names ...string) (sum int64, found bool) {
	for _, name := range names {
		if n, err := strconv.ParseFloat(fmt.Sprint(info.Metrics[name]), 64); err == nil {
			sum, found = sum+int64(n), true
		}
	}
	return sum, found
}
