package kafka

import (
	"os"
	"reflect"
	"testing"

	"github.com/lakeweir/lakeweir/internal/file/message"
)

func TestEveryFieldOfAStoredPositionIsRead(t *testing.T) {
	want := position{
		Version: 1, Topic: "orders", Cluster: "cluster", ID: "id", Shares: 2,
		Next: map[int32]int64{0: 7, 2: 9}, Epochs: map[int32]int32{0: 3},
		Envelope: "debezium", Columns: []string{"key"}, Began: 1767225500000, Current: 1767225700000, ForeignKeys: true,
		Truncated: &truncation{Mark: message.Mark{Log: "00250", Nanos: 1000000}, Millis: 1767225600000},
	}
	golden, err := os.ReadFile("../../../testdata/stored/kafka-1/position.json")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parsePosition(golden); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
