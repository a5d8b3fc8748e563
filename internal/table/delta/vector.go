package delta

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The storage types of a deletion vector.
const (
	storedByUUID = "u"
	storedByPath = "p"
	storedInline = "i"
)

// vector says where a deletion vector is.
type vector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDV string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitzero"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// id tells the vectors of one data file apart. It is empty for no vector.
func (v *vector) id() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDV
	default:
		return v.StorageType + v.PathOrInlineDV + "@" + strconv.Itoa(int(*v.Offset))
	}
}

func (v *vector) deleteFile(folder string) (format.DeleteFile, error) {
	file := format.DeleteFile{Kind: format.Vector, Size: schema.Unknown, Rows: v.Cardinality}
	if v.Offset != nil {
		file.Offset = int64(*v.Offset)
	}
	if v.SizeInBytes < 0 || v.Cardinality < 0 || file.Offset < 0 {
		return file, errors.New("its deletion vector has a negative size or offset")
	}
	if v.StorageType == storedInline {
		body, err := decodeZ85(v.PathOrInlineDV)
		if err != nil || len(body) < int(v.SizeInBytes) {
			return file, errors.New("its inline deletion vector is damaged")
		}
		file.Inline = body[:v.SizeInBytes]
		return file, nil
	}
	// No frame starts at 0, where the container has its version.
	file.Offset, file.Length = max(file.Offset, 1), int64(v.SizeInBytes)+dv.FrameOverhead
	var err error
	file.Path, err = v.location(folder)
	return file, err
}

// location returns the file that holds the vector, or "" if none does.
func (v *vector) location(folder string) (string, error) {
	const uuidLength = 20
	switch {
	case v == nil || v.StorageType == storedInline:
		return "", nil
	case v.StorageType == storedByPath:
		return resolvePath(folder, v.PathOrInlineDV)
	case v.StorageType != storedByUUID:
		return "", fmt.Errorf("deletion vectors of storage type %q are %w", v.StorageType, format.ErrUnsupported)
	}
	split := max(len(v.PathOrInlineDV)-uuidLength, 0)
	raw, err := decodeZ85(v.PathOrInlineDV[split:])
	if err != nil || len(raw) != len(uuid.UUID{}) {
		return "", fmt.Errorf("%q does not name a deletion vector", v.PathOrInlineDV)
	}
	if prefix := v.PathOrInlineDV[:split]; prefix != "" {
		folder = store.Join(folder, prefix)
	}
	return containerPath(folder, uuid.UUID(raw)), nil
}

const containerPrefix, containerSuffix = "deletion_vector_", ".bin"

func containerPath(folder string, id uuid.UUID) string {
	return store.Join(folder, containerPrefix+id.String()+containerSuffix)
}

// container gathers the deletion vectors of one commit into one file.
type container struct {
	// folder is relative to the table's, and mostly empty.
	folder string
	id     uuid.UUID
	body   []byte
}

func (c *container) add(rows *dv.Set) (*vector, error) {
	const formatVersion = 1
	if c.body == nil {
		c.id, c.body = uuid.New(), []byte{formatVersion}
	}
	offset := len(c.body)
	var err error
	if c.body, err = dv.AppendFrame(c.body, rows); err != nil {
		return nil, err
	}
	if len(c.body) > math.MaxInt32 {
		return nil, errors.New("the deletion vectors of one commit exceed 2 GiB; delete fewer rows at a time")
	}
	return &vector{
		StorageType: storedByUUID, PathOrInlineDV: c.folder + encodeZ85(c.id[:]), Offset: new(int32(offset)),
		SizeInBytes: int32(len(c.body) - offset - dv.FrameOverhead), Cardinality: int64(rows.GetCardinality()),
	}, nil
}

// Z85 is ZeroMQ's base 85, which spells four bytes in five characters.
const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

func encodeZ85(raw []byte) string {
	var text []byte
	for ; len(raw) >= 4; raw = raw[4:] {
		var group [5]byte
		for i, n := 4, binary.BigEndian.Uint32(raw); i >= 0; i, n = i-1, n/85 {
			group[i] = z85Digits[n%85]
		}
		text = append(text, group[:]...)
	}
	return string(text)
}

func decodeZ85(text string) ([]byte, error) {
	var raw []byte
	for ; len(text) >= 5; text = text[5:] {
		var n uint64
		for _, c := range []byte(text[:5]) {
			digit := strings.IndexByte(z85Digits, c)
			n = n*85 + uint64(digit)
			if digit < 0 || n > math.MaxUint32 {
				return nil, strconv.ErrSyntax
			}
		}
		raw = binary.BigEndian.AppendUint32(raw, uint32(n))
	}
	if text != "" {
		return nil, strconv.ErrSyntax
	}
	return raw, nil
}
