package input

import (
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// CheckRelated refuses a file that shares no column with the others, such as a
// manifest among them. target is as for Source. earlier, if set, has the columns of the
// files that went into the table before, which count among the others.
func (in *Input) CheckRelated(target, earlier schema.Schema) error {
	columns := map[*file][]string{}
	var apart []*file
	for _, f := range in.files {
		columns[f] = f.columns
		if own := f.without(target); f.layout != nil && f.byPosition(own) {
			columns[f] = own.Names()
		}
		if len(columns[f]) > 0 {
			apart = append(apart, f)
		}
	}
	if len(apart) == 0 {
		return nil
	}
	anchor, anchorColumns, remedy := "the table", earlier.Names(), "first add one of its columns to the table"
	if len(earlier) == 0 {
		usual := mostUsual(apart)
		anchor, anchorColumns, remedy = usual.name, columns[usual], "load each by itself"
	}
	shared := map[string]bool{}
	share := func(names []string) {
		for _, name := range names {
			shared[strings.ToLower(name)] = true
		}
	}
	share(anchorColumns)
	for before := 0; len(apart) != before; {
		before = len(apart)
		apart = slices.DeleteFunc(apart, func(f *file) bool {
			related := slices.ContainsFunc(columns[f], func(name string) bool { return shared[strings.ToLower(name)] })
			if related {
				share(columns[f])
			}
			return related
		})
	}
	if len(apart) == 0 {
		return nil
	}
	return apart[0].fault(option.Errorf("it shares no column with %s; leave out what is not data with {exclude GLOB}, or %s", anchor, remedy))
}

// CheckEach gives check the columns that each file of JSON is seen to have. Its batches
// do not show that, since they also have those of the other files.
func (in *Input) CheckEach(check func(columns schema.Schema) error) error {
	for _, f := range in.files {
		if f.layout != nil || len(f.columns) == 0 || f.typed != nil {
			continue
		}
		columns := namesOnly(f.columns)
		for _, l := range f.labels {
			columns = append(columns, schema.Field{Name: l.Column})
		}
		if err := check(columns); err != nil {
			return f.fault(err)
		}
	}
	return nil
}

// mostUsual returns a file with the columns that most have, or else the largest.
func mostUsual(files []*file) (usual *file) {
	counts, most := map[string]int{}, 0
	for _, f := range files {
		names := strings.Join(f.columns, "\x00")
		counts[names]++
		if counts[names] > most || counts[names] == most && f.size > usual.size {
			usual, most = f, counts[names]
		}
	}
	return usual
}

func namesIn(evidence *guess.Column) []string {
	return lists.Map(evidence.Fields, func(field *guess.Column) string { return field.Name })
}
