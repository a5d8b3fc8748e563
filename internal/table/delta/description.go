package delta

import (
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Description is what a catalog keeps of a version of a table. That of no table is empty.
type Description struct {
	Version, Millis int64
	// Schema is as the log spells Columns.
	Schema      string
	Columns     schema.Schema
	PartitionBy []string
	Properties  map[string]string
	Comment     string
	Protocol    Protocol
	// Domains holds the configurations of Delta's own domains.
	Domains map[string]string
}

// Protocol is a protocol action.
type Protocol = protocol

// Describe returns false for a snapshot that is not one of a Delta table.
func Describe(of format.Snapshot) (*Description, bool) {
	s, isDelta := of.(*snapshot)
	if !isDelta {
		return nil, false
	}
	return s.description(), true
}

func (s *snapshot) description() *Description {
	if !s.exists() {
		return &Description{}
	}
	millis := s.anchor.Modified.UnixMilli()
	if len(s.tail) > 0 {
		millis = s.tail[len(s.tail)-1].millis()
	}
	return s.shape.description(s.version, millis, s.head)
}

func (d *draft) description() *Description {
	after := d.base.clone()
	for i := range d.actions {
		after.apply(&d.actions[i])
	}
	return d.shape.description(d.version, d.now, after)
}

func (s *shape) description(version, millis int64, h head) *Description {
	d := &Description{
		Version: version, Millis: millis, Schema: s.metadata.SchemaString, Columns: s.fields, PartitionBy: s.metadata.PartitionColumns,
		Properties: s.properties, Comment: s.metadata.Description, Protocol: *s.protocol, Domains: map[string]string{},
	}
	for _, name := range []string{clusteringDomain, rowTrackingDomain} {
		if found := h.domains[name]; found != nil {
			d.Domains[name] = found.Configuration
		}
	}
	return d
}
