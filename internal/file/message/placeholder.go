package message

import (
	"crypto/md5" // It is how Java makes a UUID of a name
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/file/json"
)

// placeholder is what Debezium sends for a large value that an update has left as it was.
type placeholder struct {
	raw []byte
	// texts are its spellings in a string: as text, as bytes in each of their modes, and as a UUID.
	texts map[string]bool
}

func newPlaceholder(setting string) placeholder {
	raw := []byte(setting)
	if digits, isHex := strings.CutPrefix(setting, "hex:"); isHex {
		if decoded, err := hex.DecodeString(digits); err == nil {
			raw = decoded
		}
	}
	id := uuid.UUID(md5.Sum(raw))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return placeholder{raw, map[string]bool{
		string(raw): true, base64.StdEncoding.EncodeToString(raw): true, base64.URLEncoding.EncodeToString(raw): true,
		hex.EncodeToString(raw): true, id.String(): true,
	}}
}

// is takes the value of a column in a row of a type.
func (p placeholder) is(value []byte, row *Type, column []byte) bool {
	switch value[0] {
	case '"':
		text, _ := json.Text(value)
		// An hstore is sent as JSON in a string.
		return p.texts[string(text)] || len(text) > 2*len(p.raw) && text[0] == '{' && p.isMap(text)
	case '{':
		return p.isMap(value)
	case '[':
		if p.isList(value) {
			return true
		}
		// Decimals show their digits only once they are converted.
		converted, err := Value{value, row.Field(string(column))}.Convert()
		return err == nil && p.isList(converted)
	default:
		return false
	}
}

func (p placeholder) isMap(object []byte) (is bool) {
	members := 0
	err := json.Members(object, func(name, value []byte) bool {
		text, _ := json.Text(value)
		members++
		is = members == 1 && string(name) == string(p.raw) && p.texts[string(text)]
		return is
	})
	return is && err == nil
}

// isList is true of the one text, and of a number for each of its bytes.
func (p placeholder) isList(array []byte) bool {
	count, isText, areBytes := 0, false, true
	err := json.Elements(array, func(value []byte) bool {
		text, isString := json.Text(value)
		isText = count == 0 && isString && p.texts[string(text)]
		if !isString {
			text = value
		}
		number, err := strconv.ParseFloat(string(text), 64)
		areBytes = areBytes && err == nil && count < len(p.raw) && number == float64(int8(p.raw[count]))
		count++
		return isText || areBytes
	})
	return err == nil && (isText || areBytes && count == len(p.raw))
}
