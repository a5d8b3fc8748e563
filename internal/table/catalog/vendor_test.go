package catalog

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

func TestCredentialsAreKeptUntilTheyExpireOrAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issued := 0
		var v *Vendor
		v = NewVendor(func(context.Context) error {
			issued++
			v.Offer([]*store.Grant{{Properties: map[string]string{
				"s3.access-key-id": fmt.Sprint(issued), "s3.session-token-expires-at-ms": fmt.Sprint(time.Now().Add(time.Hour).UnixMilli()),
			}}})
			return nil
		})
		want := func(when, key string) *store.Grant {
			grant := v.Grant(t.Context(), "s3://lake/t")
			if got := grant.Properties["s3.access-key-id"]; got != key {
				t.Errorf("%s: key %s, want %s", when, got, key)
			}
			return grant
		}
		_, _ = v.ask(t.Context()), v.ask(t.Context())
		want("after another answer", "1")
		time.Sleep(time.Hour - time.Second)
		refused := want("shortly before the expiry", "3")
		for range 2 {
			if renewed, err := v.Renew(t.Context(), refused); !renewed || err != nil {
				t.Error("not renewed")
			}
		}
		want("after two callers were refused", "4")
	})
}
