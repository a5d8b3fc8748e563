package registry

import (
	"cmp"
	stdjson "encoding/json"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// compileJSON takes from a schema the types that it leaves in no doubt. The values show the others.
func compileJSON(text string, references []reference) (func([]byte) (message.Value, error), error) {
	s := &jsonSchema{documents: map[string][]byte{"": []byte(text)}}
	for _, r := range references {
		s.documents[r.name] = []byte(r.text)
	}
	t := s.typeOf([]byte(text), "", nil)
	return func(payload []byte) (message.Value, error) { return message.Value{JSON: payload, Type: t}, nil }, s.err
}

type jsonSchema struct {
	documents map[string][]byte
	err       error
}

type jsonNode struct {
	Type              any
	Format, Title     string
	Ref               string `json:"$ref"`
	OneOf, AnyOf      []stdjson.RawMessage
	Properties, Items stdjson.RawMessage
	ConnectType       string            `json:"connect.type"`
	Parameters        map[string]string `json:"connect.parameters"`
}

// kind returns the node's one type beside null, or else null or nothing.
func (n *jsonNode) kind() string {
	kinds, isList := n.Type.([]any)
	if !isList {
		kinds = []any{n.Type}
	}
	if len(kinds) > 1 {
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind any) bool { return kind == "null" })
	}
	if len(kinds) != 1 {
		return ""
	}
	kind, _ := kinds[0].(string)
	return kind
}

// typeOf takes a node of a document. followed has the references that lead to it.
func (s *jsonSchema) typeOf(text []byte, document string, followed []string) *message.Type {
	var n jsonNode
	if stdjson.Unmarshal(text, &n) != nil {
		return nil // such as true, which allows anything
	}
	branches := slices.DeleteFunc(slices.Concat(n.OneOf, n.AnyOf), func(branch stdjson.RawMessage) bool {
		return string(message.Member(branch, "type")) == `"null"`
	})
	switch kind := n.kind(); {
	case n.Ref != "":
		return s.follow(n.Ref, document, followed)
	case len(branches) == 1 && kind == "":
		return s.typeOf(branches[0], document, followed)
	case message.Named(n.Title) != nil:
		return message.Named(n.Title)
	case n.Title == message.DecimalName:
		t, err := message.ConnectDecimal(n.Parameters)
		s.err = cmp.Or(s.err, err)
		return t
	case kind == "array":
		return message.Collection(schema.List, s.typeOf(n.Items, document, followed))
	case kind == "object" && n.Properties != nil:
		t := message.Struct()
		err := json.Members(n.Properties, func(name, value []byte) bool {
			t.Add(string(name), s.typeOf(value, document, followed))
			return true
		})
		s.err = cmp.Or(s.err, err)
		return t
	default:
		return n.scalar()
	}
}

// scalar leaves a number's type to its values, which may have more digits than a double.
func (n *jsonNode) scalar() *message.Type {
	switch kind := n.kind(); {
	case n.ConnectType == "bytes":
		return message.Bytes()
	case n.ConnectType == "float32" || n.ConnectType == "float64":
		return message.Of(schema.Double)
	case kind == "boolean":
		return message.Of(schema.Boolean)
	case kind == "integer":
		return message.Of(schema.Long)
	case kind == "string" && n.Format == "date":
		return message.Of(schema.Date)
	case kind == "string" && n.Format == "date-time":
		return message.Of(schema.TimestampTZNs)
	case kind == "string":
		return message.Of(schema.String)
	default:
		return nil
	}
}

func (s *jsonSchema) follow(ref, document string, followed []string) *message.Type {
	name, pointer, _ := strings.Cut(ref, "#")
	document = cmp.Or(name, document)
	ref = document + "#" + pointer
	if slices.Contains(followed, ref) {
		return message.Of(schema.String)
	}
	node := s.documents[document]
	for _, step := range strings.Split(pointer, "/")[1:] {
		node = message.Member(node, step)
	}
	return s.typeOf(node, document, append(slices.Clip(followed), ref))
}
