//go:build cgo

package ways

import (
	"slices"
	"testing"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestRowKeepsItsNumberByEveryWay(t *testing.T) {
	t.Parallel()
	const delta = 1
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			p, columns := newPlace(t, delta), must(schema.Parse("name string, n long"))
			p.create("id long not null generated always as identity, name string, n long", []string{"name"}, nil)
			must(0, w.write(p, rows{columns, [][]string{{"a", "1"}}}))
			must(0, w.write(p, rows{columns, [][]string{{"b", "2"}, {"a", "3"}}}))
			if w.write(p, rows{must(schema.Parse("id long, name string, n long")), [][]string{{"7", "c", "4"}}}) == nil {
				t.Error("a row brought its own value")
			}
			if _, got := p.stored(); !slices.Equal(got, []string{"1,a,3", "2,b,2"}) {
				t.Errorf("got %q", got)
			}
		})
	}
}
