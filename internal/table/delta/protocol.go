package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// From these versions on, a protocol lists its features by name.
const listingReader, listingWriter = 3, 7

// The table features that this package knows.
const (
	appendOnly           = "appendOnly"
	invariants           = "invariants"
	checkConstraints     = "checkConstraints"
	changeDataFeed       = "changeDataFeed"
	generatedColumns     = "generatedColumns"
	columnMapping        = "columnMapping"
	identityColumns      = "identityColumns"
	allowColumnDefaults  = "allowColumnDefaults"
	deletionVectors      = "deletionVectors"
	rowTracking          = "rowTracking"
	domainMetadata       = "domainMetadata"
	clustering           = "clustering"
	timestampNtz         = "timestampNtz"
	typeWidening         = "typeWidening"
	inCommitTimestamp    = "inCommitTimestamp"
	v2Checkpoint         = "v2Checkpoint"
	checkpointProtection = "checkpointProtection"
	icebergCompatV1      = "icebergCompatV1"
	icebergCompatV2      = "icebergCompatV2"
	variantType          = "variantType"
	variantShredding     = "variantShredding"
	catalogManaged       = "catalogManaged"
	materializeColumns   = "materializePartitionColumns"
	// derivedFromIceberg is our own. Readers pass over it, and no other writer may go on without knowing it.
	derivedFromIceberg = "lakeweirDerivedFromIceberg"
)

// feature is a table feature with the lowest versions that can have it.
type feature struct {
	name           string
	reader, writer int32
}

// features lists what may be read and written. A table that makes use of
// icebergCompatV1 is still refused, where it does.
var features = []feature{
	{appendOnly, 1, 2}, {invariants, 1, 2}, {checkConstraints, 1, 3},
	{changeDataFeed, 1, 4}, {generatedColumns, 1, 4}, {columnMapping, 2, 5}, {identityColumns, 1, 6},
	{allowColumnDefaults, 1, 7}, {rowTracking, 1, 7}, {domainMetadata, 1, 7}, {clustering, 1, 7},
	{inCommitTimestamp, 1, 7}, {checkpointProtection, 1, 7}, {materializeColumns, 1, 7},
	{icebergCompatV1, 1, 7}, {icebergCompatV2, 1, 7},
	{deletionVectors, 3, 7}, {timestampNtz, 3, 7}, {typeWidening, 3, 7}, {v2Checkpoint, 3, 7}, {catalogManaged, 3, 7},
	{derivedFromIceberg, 1, 7}, {"vacuumProtocolCheck", 3, 7}, {variantType, 3, 7}, {variantShredding, 3, 7},
}

const previewSuffix = "-preview"

func featureNamed(name string) (feature, bool) {
	if base := strings.TrimSuffix(name, previewSuffix); base == typeWidening || strings.HasPrefix(base, "variant") {
		name = base
	}
	i := slices.IndexFunc(features, func(f feature) bool { return f.name == name })
	if i < 0 {
		return feature{}, false
	}
	return features[i], true
}

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// lowestProtocol is that of a new table that needs nothing more.
func lowestProtocol() *protocol { return &protocol{MinReaderVersion: 1, MinWriterVersion: 2} }

func (p *protocol) String() string {
	text := fmt.Sprintf("reader %d, writer %d", p.MinReaderVersion, p.MinWriterVersion)
	if len(p.WriterFeatures) > 0 {
		text += " (" + strings.Join(p.WriterFeatures, ", ") + ")"
	}
	return text
}

func (p *protocol) supports(name string) bool {
	if p.MinWriterVersion >= listingWriter {
		return slices.Contains(p.WriterFeatures, name) || slices.Contains(p.WriterFeatures, name+previewSuffix)
	}
	f, known := featureNamed(name)
	return known && f.writer <= p.MinWriterVersion && f.reader <= p.MinReaderVersion
}

// mapsColumns reports whether readers must obey delta.columnMapping.mode.
func (p *protocol) mapsColumns() bool {
	return p.MinReaderVersion == 2 || slices.Contains(p.ReaderFeatures, columnMapping)
}

func (p *protocol) readable() error {
	return checkFeatures("reading", "reader", p.MinReaderVersion, listingReader, p.ReaderFeatures)
}

func (p *protocol) writable() error {
	return checkFeatures("writing to", "writer", p.MinWriterVersion, listingWriter, p.WriterFeatures)
}

func checkFeatures(doing, role string, version, highest int32, names []string) error {
	if version > highest {
		return fmt.Errorf("%s a table of Delta %s version %d is %w", doing, role, version, format.ErrUnsupported)
	}
	for _, name := range names {
		if _, known := featureNamed(name); !known {
			return fmt.Errorf("%s a table with the Delta feature %s is %w", doing, name, format.ErrUnsupported)
		}
	}
	return nil
}

// with returns the lowest protocol that has all that p has, and a known feature.
// It returns p itself if that is enough.
func (p *protocol) with(name string) *protocol {
	if p.supports(name) {
		return p
	}
	f, _ := featureNamed(name)
	return p.raised(f.reader, f.writer, name)
}

// withListed is with, for a feature that readers must find by name. Where column mapping is
// only implied by a version, deltalake's pyarrow reader gives null for each renamed column.
func (p *protocol) withListed(name string) *protocol {
	if p.MinReaderVersion < listingReader {
		p = p.raised(listingReader, listingWriter)
	}
	return p.with(name)
}

// raised returns p at no less than the given versions, and with more features.
func (p *protocol) raised(reader, writer int32, more ...string) *protocol {
	next := &protocol{MinReaderVersion: max(p.MinReaderVersion, reader), MinWriterVersion: max(p.MinWriterVersion, writer)}
	if next.MinReaderVersion == listingReader {
		next.MinWriterVersion = listingWriter
	}
	if next.MinWriterVersion < listingWriter {
		return next
	}
	next.WriterFeatures = append([]string{}, p.WriterFeatures...)
	for _, f := range features {
		if p.MinWriterVersion < listingWriter && p.supports(f.name) {
			next.WriterFeatures = append(next.WriterFeatures, f.name)
		}
	}
	next.WriterFeatures = append(next.WriterFeatures, more...)
	if next.MinReaderVersion < listingReader {
		return next
	}
	next.ReaderFeatures = append([]string{}, p.ReaderFeatures...)
	for _, name := range next.WriterFeatures {
		if f, _ := featureNamed(name); f.reader > 1 && !slices.Contains(next.ReaderFeatures, name) {
			next.ReaderFeatures = append(next.ReaderFeatures, name)
		}
	}
	return next
}
