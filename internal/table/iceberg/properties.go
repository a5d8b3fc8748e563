package iceberg

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/property"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	columnMetricsPrefix = "write.metadata.metrics.column."
	defaultRetention    = 7 * 24 * time.Hour
)

// properties reads a table's settings. One that makes no sense has its default.
type properties map[string]string

func (p properties) number(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(p[key]), 10, 64); err == nil && n >= 0 {
		return n
	}
	return fallback
}

// disables reports whether a setting that is on by default has been turned off.
func (p properties) disables(key string) bool {
	value, set := p[key]
	return set && !strings.EqualFold(strings.TrimSpace(value), "true")
}

func (p properties) retention() time.Duration {
	return milliseconds(p.number("history.expire.max-snapshot-age-ms", defaultRetention.Milliseconds()))
}

// milliseconds saturates, since "for ever" is often spelled as the largest long.
func milliseconds(n int64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// asksFor reports whether the table has a mode for some kind of change. With copy-on-write
// its readers may be unable to apply delete files, so one kind that asks speaks for all.
func (p properties) asksFor(mode string) bool {
	return slices.ContainsFunc([]string{"write.delete.mode", "write.update.mode", "write.merge.mode"}, func(key string) bool {
		return strings.EqualFold(p[key], mode)
	})
}

func (p properties) dataFolder() string {
	return cmp.Or(p["write.data.path"], p["write.object-storage.path"], p["write.folder-storage.path"])
}

func (p properties) fileRules(l *format.Layout) format.FileRules {
	rules := format.FileRules{
		FieldIDs: true, Compression: "zstd",
		TargetSize:   p.number("write.target-file-size-bytes", 0),
		RowGroupSize: p.number("write.parquet.row-group-size-bytes", 0),
	}
	rules.Obstacle = property.Iceberg.Obstacle(p)
	rules.RandomPrefix = strings.EqualFold(p["write.object-storage.enabled"], "true")
	rules.NoPartitionFolders = rules.RandomPrefix && p.disables("write.object-storage.partitioned-paths")
	level := int(p.number("write.parquet.compression-level", 0))
	switch codec := strings.ToLower(p["write.parquet.compression-codec"]); codec {
	case "":
		rules.CompressionLevel = level
	case "zstd", "gzip":
		rules.Compression, rules.CompressionLevel = codec, level
	case "snappy":
		rules.Compression = codec
	case "uncompressed", "none":
		rules.Compression = "none"
	}
	for _, column := range p.metrics(l) {
		rules.Stats = append(rules.Stats, column.ID)
	}
	return rules
}

// metricsMode is how much of a column's statistics a table records.
type metricsMode struct {
	counts bool
	// width is the length of bounds, and 0 for none.
	width int
}

var defaultMetrics = metricsMode{counts: true, width: 16}

func parseMetricsMode(text string, fallback metricsMode) metricsMode {
	text = strings.ToLower(strings.TrimSpace(text))
	var width int
	if _, err := fmt.Sscanf(text, "truncate(%d)", &width); err == nil && width > 0 {
		return metricsMode{counts: true, width: width}
	}
	switch text {
	case "none":
		return metricsMode{}
	case "counts":
		return metricsMode{counts: true}
	case "full":
		return metricsMode{counts: true, width: math.MaxInt}
	}
	return fallback
}

// recordedColumn is a field whose statistics go into manifests.
type recordedColumn struct {
	schema.Field
	width int
}

// metrics follows Java: without a setting only the first columns are recorded,
// and a sort column has bounds unless it has a setting of its own.
func (p properties) metrics(l *format.Layout) []recordedColumn {
	general, set := p["write.metadata.metrics.default"]
	usual := parseMetricsMode(general, defaultMetrics)
	inferred := p.number("write.metadata.metrics.max-inferred-column-defaults", 100)
	var recorded []recordedColumn
	for i, f := range scalars(l.Schema) {
		mode := usual
		if !set && int64(i) >= inferred && !slices.Contains(l.Key, f.ID) {
			mode = metricsMode{}
		}
		if mode.width == 0 && slices.ContainsFunc(l.Order.Keys, func(key format.SortKey) bool { return key.Source == f.ID }) {
			mode = defaultMetrics
		}
		if own, set := p[columnMetricsPrefix+f.Name]; set {
			mode = parseMetricsMode(own, mode)
		}
		if mode.counts {
			recorded = append(recorded, recordedColumn{f, mode.width})
		}
	}
	return recorded
}

func (c recordedColumn) shorten(stats schema.Stats) schema.Stats {
	if c.width == 0 {
		stats.Min, stats.Max = schema.Value{}, schema.Value{}
	}
	// To Spark NaN is the greatest number, but it skips a file by its upper bound, or for holding only NaN.
	if stats.NaNs > 0 {
		stats.Max = schema.Value{}
		if stats.NaNs == stats.Values {
			stats.NaNs = schema.Unknown
		}
	}
	return stats.Truncated(c.Type, c.width).InBothOrders(c.Type)
}
