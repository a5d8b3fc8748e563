package objects

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
)

// Target is a bucket to connect to.
type Target struct {
	// Host is that of the bucket's URL.
	Host string
	// Properties and Sign are those of a store.Grant, if there is one.
	Properties map[string]string
	Sign       store.Signer
	// PlainHTTP lets a token travel unencrypted.
	PlainHTTP bool
}

// Opener connects to a bucket. ctx ends only the connecting.
type Opener func(ctx context.Context, target Target) (Bucket, error)

// Cloud returns a provider's cloud, which opens each bucket at its first use.
func Cloud(provider string, open Opener) store.Cloud {
	return store.NewCloud(provider, func(settings store.Settings) store.Store {
		return &service{Settings: settings, provider: provider, open: open, vendor: (*store.Grant)(nil), far: newFar(settings)}
	})
}

func newFar(settings store.Settings) *retry.Service {
	return &retry.Service{Name: "the object store", Log: settings.Log}
}

type service struct {
	store.Settings
	provider string
	open     Opener
	vendor   store.Vendor
	far      *retry.Service

	mu          sync.Mutex
	connections map[place]connection
}

// place is what one grant after another is for.
type place struct{ host, prefix string }

type connection struct {
	grant  *store.Grant
	bucket Bucket
}

func (s *service) With(vendor store.Vendor) store.Store {
	return &service{Settings: s.Settings, provider: s.provider, open: s.open, vendor: vendor, far: newFar(s.Settings)}
}

func (s *service) Grant(ctx context.Context, location string) *store.Grant {
	return s.vendor.Grant(ctx, location)
}

// object is a key in a bucket.
type object struct {
	service             *service
	host, key, location string
}

// locate finds out early what would keep every request about an object from being sent.
func (s *service) locate(ctx context.Context, location string) (object, error) {
	scheme, rest, _ := strings.Cut(location, "://")
	host, key, _ := strings.Cut(rest, "/")
	if host == "" || strings.ContainsAny(host, ":?") {
		// The URL may hold a password, so it is not shown.
		return object{}, fmt.Errorf("a URL must have the form %s://BUCKET/KEY; give credentials and the endpoint in the environment", scheme)
	}
	o := object{s, host, key, location}
	_, err := o.connect(ctx)
	return o, failed("connect to", scheme+"://"+host, err)
}

// connect returns the bucket, with the credentials that hold now.
func (o object) connect(ctx context.Context) (connection, error) {
	s := o.service
	grant := s.vendor.Grant(ctx, o.location)
	at, target := place{host: o.host}, Target{Host: o.host, PlainHTTP: s.PlainHTTP}
	if grant != nil {
		at.prefix, target.Properties, target.Sign = grant.Prefix, grant.Properties, grant.Sign
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, found := s.connections[at]; found && known.grant == grant {
		return known, nil
	}
	if err := checkSettings(s.provider, target.Properties); err != nil {
		return connection{}, err
	}
	bucket, err := s.open(ctx, target)
	if err != nil {
		return connection{}, errors.Join(unlike(err), ctx.Err())
	}
	if s.connections == nil {
		s.connections = map[place]connection{}
	}
	s.connections[at] = connection{grant, bucket}
	return s.connections[at], nil
}

// request repeats a request until it has an answer.
func (o object) request(ctx context.Context, send func(Bucket) error) error {
	return o.service.far.Do(ctx, func() error { return o.attempt(ctx, send) })
}

// attempt sends a request, and again with new credentials if those it had are refused.
func (o object) attempt(ctx context.Context, send func(Bucket) error) error {
	const maxRenewals = 2
	for renewals := 0; ; renewals++ {
		through, err := o.connect(ctx)
		if err != nil {
			return err
		}
		err = judged(send(through.bucket))
		if !mayBeExpiry(err) || renewals == maxRenewals {
			return err
		}
		renewed, renewErr := o.service.vendor.Renew(ctx, through.grant)
		if renewErr != nil {
			return fmt.Errorf("%w; new credentials: %w", err, renewErr)
		}
		if !renewed {
			return err
		}
	}
}

// mayBeExpiry includes S3's answer to an expired token, which for a HEAD is a bare 400.
func mayBeExpiry(err error) bool {
	return hasStatus(err, http.StatusBadRequest) || hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden)
}
