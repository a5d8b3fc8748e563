package store

import (
	"context"
	"net/http"
	"strings"
)

// Grant is what a catalog hands out for the locations that start with a prefix. It
// never changes: new credentials are a new Grant.
type Grant struct {
	Prefix string
	// Properties are Iceberg's storage settings, such as s3.access-key-id or
	// s3.sse.type. They override a cloud's own.
	Properties map[string]string
	// Sign, if set, serves for S3 where the properties have no key.
	Sign Signer
}

// Signer signs a request to S3, and may change its address.
type Signer func(request *http.Request, region string) error

// Vendor hands out grants. A store asks it before each request, so that new
// credentials also reach the files that are open. It is safe for concurrent use.
type Vendor interface {
	// Grant returns the current grant for a location, or nil.
	Grant(ctx context.Context, location string) *Grant
	// Renew is told of a grant that a service has refused, and reports whether there
	// is another now.
	Renew(ctx context.Context, refused *Grant) (bool, error)
}

// Grant makes a Grant the Vendor of itself. A nil one has nothing to give.
func (g *Grant) Grant(_ context.Context, location string) *Grant {
	if g == nil || !strings.HasPrefix(location, g.Prefix) {
		return nil
	}
	return g
}

// Renew implements Vendor.
func (g *Grant) Renew(context.Context, *Grant) (bool, error) { return false, nil }
