package catalog

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/objects"
)

const (
	// renewBefore is how long before a stated expiry credentials are replaced.
	renewBefore = time.Minute
	// renewEvery keeps a catalog that has nothing newer from being asked at every step.
	renewEvery = 10 * time.Second
)

// Vendor implements store.Vendor with what the catalog has handed out for one table.
type Vendor struct {
	// ask gets the table's settings from the catalog, and offers them.
	ask func(context.Context) error
	// asking lets one caller ask, for all whose credentials have expired.
	asking chan struct{}

	mu sync.Mutex
	// grants are in use, and offered are the latest. Both have the longest prefix first.
	grants, offered []*store.Grant
	// due is when to ask without having been refused, or zero.
	due time.Time
}

// NewVendor is given the way to new grants, which ends in a call of Offer.
func NewVendor(ask func(context.Context) error) *Vendor {
	return &Vendor{ask: ask, asking: make(chan struct{}, 1)}
}

// Offer takes grants into use, unless only their credentials are new. Some catalogs
// issue new ones with each answer, and a change costs the store its connections.
func (v *Vendor) Offer(grants []*store.Grant) {
	slices.SortStableFunc(grants, func(a, b *store.Grant) int { return len(b.Prefix) - len(a.Prefix) })
	v.mu.Lock()
	defer v.mu.Unlock()
	v.offered = grants
	if !slices.EqualFunc(grants, v.grants, sameButForCredentials) {
		v.use(grants)
	}
}

func sameButForCredentials(a, b *store.Grant) bool {
	lasting := func(grant *store.Grant) map[string]string {
		settings := maps.Clone(grant.Properties)
		maps.DeleteFunc(settings, func(name, _ string) bool { return objects.IsCredential(name) || isExpiry(name) })
		return settings
	}
	return a.Prefix == b.Prefix && (a.Sign == nil) == (b.Sign == nil) && maps.Equal(lasting(a), lasting(b))
}

func isExpiry(name string) bool { return strings.Contains(name, "expires-at") }

func (v *Vendor) use(grants []*store.Grant) {
	v.grants, v.due = grants, time.Time{}
	for _, grant := range grants {
		for name, value := range grant.Properties {
			milliseconds, err := strconv.ParseInt(value, 10, 64)
			due := time.UnixMilli(milliseconds).Add(-renewBefore)
			if err == nil && isExpiry(name) && (v.due.IsZero() || due.Before(v.due)) {
				v.due = due
			}
		}
	}
	if soonest := time.Now().Add(renewEvery); !v.due.IsZero() && v.due.Before(soonest) {
		v.due = soonest
	}
}

// Grant implements store.Vendor.
func (v *Vendor) Grant(ctx context.Context, location string) *store.Grant {
	grant, due := v.find(location)
	if due {
		// The grant still holds for a while. Once it does not, the store will ask again.
		brief, cancel := context.WithTimeout(ctx, renewEvery)
		defer cancel()
		_, _ = v.Renew(brief, grant)
		grant, _ = v.find(location)
	}
	return grant
}

// find also reports, to one caller, that it is time to renew.
func (v *Vendor) find(location string) (grant *store.Grant, due bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	at := slices.IndexFunc(v.grants, func(g *store.Grant) bool { return strings.HasPrefix(location, g.Prefix) })
	if at < 0 {
		return nil, false
	}
	due = !v.due.IsZero() && time.Now().After(v.due)
	if due {
		v.due = time.Now().Add(2 * renewEvery)
	}
	return v.grants[at], due
}

// Renew implements store.Vendor.
func (v *Vendor) Renew(ctx context.Context, refused *store.Grant) (bool, error) {
	if refused == nil || !slices.ContainsFunc(slices.Collect(maps.Keys(refused.Properties)), objects.IsCredential) {
		return false, nil
	}
	select {
	case v.asking <- struct{}{}:
		defer func() { <-v.asking }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if !v.inUse(refused) {
		return true, nil
	}
	if err := v.ask(ctx); err != nil {
		return false, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	same := func(g *store.Grant) bool {
		return g.Prefix == refused.Prefix && maps.Equal(g.Properties, refused.Properties)
	}
	if slices.ContainsFunc(v.offered, same) {
		return false, nil
	}
	v.use(v.offered)
	return true, nil
}

func (v *Vendor) inUse(grant *store.Grant) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Contains(v.grants, grant)
}
