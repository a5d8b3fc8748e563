//go:build cgo

package ways

import (
	"slices"
	"testing"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestJSONReachesAVariantByEveryWay(t *testing.T) {
	t.Parallel()
	values := []string{
		`{"A":[1,2.50,null,"x,\"y\""],"a":123456789012345678901234567890,"n":null}`, `[]`, `"007"`, `"{\"a\":1}"`, `1e+300`, `true`,
	}
	sent, want := rows{columns: must(schema.Parse("id long, v string"))}, []string{}
	for i, value := range values {
		id := string(rune('1' + i))
		sent.values, want = append(sent.values, []string{id, value}), append(want, id+","+value)
	}
	for n, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			p, delivery := newPlace(t, uint64(1+n%2)), sent
			if slices.Contains([]string{"JSON", "JSON Lines", "HTTP JSON Lines"}, w.name) {
				delivery.columns = must(schema.Parse("id long, v variant"))
			}
			p.create("id long, v variant", []string{"id"}, nil)
			must(0, w.write(p, delivery))
			delivery.values = [][]string{{"9", `{"a":1,"a":2}`}}
			if err := w.write(p, delivery); err == nil {
				t.Error("an object with a name twice was taken")
			}
			if _, got := p.stored(); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
