//go:build cgo

package sql

import (
	"reflect"
	"testing"

	"github.com/lakeweir/lakeweir"
)

// A field that package lakeweir adds must not be ignored here.
func TestEveryWriteOptionReachesTheSession(t *testing.T) {
	columns, err := lakeweir.ParseSchema("id long")
	if err != nil {
		t.Fatal(err)
	}
	samples := map[reflect.Kind]any{
		reflect.String: "x", reflect.Bool: true, reflect.Int: 1, reflect.Int64: 1,
		reflect.Slice: []string{"x"}, reflect.Map: map[string]string{"x": "x"}, reflect.Pointer: columns,
	}
	var options Options
	unset, _ := options.internal()
	var visit func(group reflect.Value)
	visit = func(group reflect.Value) {
		for i := range group.NumField() {
			name, field := group.Type().Field(i).Name, group.Field(i)
			if field.Kind() == reflect.Struct {
				visit(field)
				continue
			}
			field.Set(reflect.ValueOf(samples[field.Kind()]).Convert(field.Type()))
			if got, err := options.internal(); err != nil || reflect.DeepEqual(got, unset) && name != "InputSchema" {
				t.Errorf("%s has no effect: %v", name, err)
			}
			field.SetZero()
		}
	}
	visit(reflect.ValueOf(&options.Write).Elem())
}
