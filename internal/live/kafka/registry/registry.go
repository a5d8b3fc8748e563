// Package registry decodes values whose schemas a Confluent schema registry has: Avro,
// Protobuf and JSON Schema. Each becomes JSON with a type.
//
// A value starts with a zero and its schema's id in four bytes, or else a header of its
// record names the schema. Protobuf then has the path of the message within its file.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/web"
	"github.com/lakeweir/lakeweir/internal/file/message"
)

// ErrUnavailable marks a failure that is the registry's, and no fault of a record.
var ErrUnavailable = errors.New("the schema registry failed")

// Registry is safe for concurrent use.
type Registry struct {
	client *sr.Client

	mu     sync.RWMutex
	codecs map[name]*codec
}

// name is one of an id and a GUID.
type name struct {
	id   int
	guid string
}

func (n name) String() string {
	if n.guid != "" {
		return n.guid
	}
	return fmt.Sprint(n.id)
}

// codec decodes the values of one schema, or says why none can be.
type codec struct {
	format string
	decode func(payload []byte) (message.Value, error)
	err    error
}

// New does no I/O.
func New(client *sr.Client) *Registry { return &Registry{client: client, codecs: map[name]*codec{}} }

// Framed reports whether a value, or its header, names a schema.
func Framed(value, header []byte) bool { return header != nil || len(value) >= 5 && value[0] == 0 }

// Decode takes a value that is Framed. format, unless it is empty, is the one that it must have.
func (r *Registry) Decode(ctx context.Context, value, header []byte, format string) (message.Value, error) {
	// What follows the name in a header belongs before the value.
	if header != nil {
		value = append(header[:len(header):len(header)], value...)
	}
	id, guid, payload, err := new(sr.ConfluentHeader).DecodeIDOrGUID(value)
	if err != nil {
		return message.Value{}, errors.New("its header does not name a schema")
	}
	c, err := r.codecOf(ctx, name{id, guid})
	switch {
	case err != nil:
		return message.Value{}, err
	case c.err != nil:
		return message.Value{}, c.err
	case format != "" && format != c.format:
		return message.Value{}, option.Errorf("its schema is %s, not %s; leave out {value-format}", c.format, format)
	default:
		return c.decode(payload)
	}
}

func (r *Registry) codecOf(ctx context.Context, n name) (*codec, error) {
	r.mu.RLock()
	c := r.codecs[n]
	r.mu.RUnlock()
	if c != nil {
		return c, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.codecs[n]; c != nil {
		return c, nil
	}
	found, err := r.fetch(ctx, n)
	var references []reference
	if err == nil {
		references, err = r.referencesOf(ctx, found, nil, map[string]bool{})
	}
	const noSuchSchema = 40403
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case answered && answer.ErrorCode == noSuchSchema:
		c = &codec{err: option.Errorf("the registry has no schema %s; check {schema-registry}", n)}
	case answered && web.StatusPasses(answer.StatusCode):
		return nil, retry.Passing(fmt.Errorf("%w: %w", ErrUnavailable, err))
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return nil, fmt.Errorf("%w: %w; set SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD, or SCHEMA_REGISTRY_TOKEN", ErrUnavailable, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, web.Judge(err))
	default:
		c = compile(ctx, found, references)
		if c.err != nil {
			c.err = fmt.Errorf("its schema %s cannot be read: %w", n, c.err)
		}
	}
	if ctx.Err() == nil {
		r.codecs[n] = c
	}
	return c, ctx.Err()
}

func (r *Registry) fetch(ctx context.Context, n name) (sr.Schema, error) {
	if n.guid == "" {
		return r.client.SchemaByID(ctx, n.id)
	}
	found, err := r.client.SchemaByGUID(ctx, n.guid)
	return found.Schema, err
}

// reference is a schema that another uses, under a name.
type reference struct{ name, text string }

// referencesOf appends each after those that it uses itself.
func (r *Registry) referencesOf(ctx context.Context, s sr.Schema, all []reference, seen map[string]bool) ([]reference, error) {
	for _, used := range s.References {
		if seen[used.Name] {
			continue
		}
		seen[used.Name] = true
		found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), used.Subject, used.Version)
		if err == nil {
			all, err = r.referencesOf(ctx, found.Schema, all, seen)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, reference{used.Name, found.Schema.Schema})
	}
	return all, nil
}

func compile(ctx context.Context, s sr.Schema, references []reference) *codec {
	c := &codec{format: strings.ToLower(s.Type.String())}
	switch s.Type {
	case sr.TypeAvro:
		c.decode, c.err = compileAvro(s.Schema, references)
	case sr.TypeProtobuf:
		c.decode, c.err = compileProtobuf(ctx, s.Schema, references)
	case sr.TypeJSON:
		c.decode, c.err = compileJSON(s.Schema, references)
	default:
		c.err = errors.New("it is of an unknown type")
	}
	return c
}
