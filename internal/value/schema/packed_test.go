package schema_test

import (
	"encoding/json"
	"maps"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestStatisticsTravelExactly(t *testing.T) {
	sent := map[int]schema.Stats{
		1:       schema.NoStats(),
		2:       {Values: 9, Nulls: 1, NaNs: 2, Bytes: 70, Min: schema.FloatValue(math.Copysign(0, -1)), Max: schema.FloatValue(math.Inf(1))},
		3:       {Min: schema.BytesValue(""), Max: schema.BytesValue("a,b;\xff")},
		4:       {Max: schema.DecimalValue(decimal128.New(-5, 7))},
		1 << 30: {Min: schema.IntValue(math.MinInt64)},
	}
	text, err := json.Marshal(schema.Pack(sent))
	var got schema.PackedStats
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	if err != nil || !maps.Equal(got.Map(), sent) {
		t.Errorf("%s came back as %v, %v", text, got.Map(), err)
	}
	for _, damaged := range []string{";", "1,2,3;", "1,2,3,4,x,,;", "1,2,3,4,5,?,;", "1,2,3,4,5,i1,i2,i3;"} {
		if got.UnmarshalText([]byte(damaged)) == nil {
			t.Errorf("%q was accepted", damaged)
		}
	}
}
