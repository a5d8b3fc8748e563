package lists

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
)

func TestTryMapStopsAtTheFirstError(t *testing.T) {
	var seen []string
	numbers, err := TryMap([]string{"1", "x", "3"}, func(text string) (int, error) {
		seen = append(seen, text)
		return strconv.Atoi(text)
	})
	if numbers != nil || !errors.Is(err, strconv.ErrSyntax) || len(seen) != 2 {
		t.Errorf("got %v and %v, after %v", numbers, err, seen)
	}
}

func TestMapOfNothingIsNotNil(t *testing.T) {
	if Map(nil, strconv.Itoa) == nil {
		t.Error("JSON would show null for an empty list")
	}
}

func TestLoops(t *testing.T) {
	words := []string{"a", "bb", "cc"}
	length := func(word string) int { return len(word) }
	if got := Sum(words, length); got != 5 {
		t.Errorf("Sum gives %d", got)
	}
	if got := Set(words, length); !maps.Equal(got, map[int]bool{1: true, 2: true}) {
		t.Errorf("Set gives %v", got)
	}
	if got := SetOf([]int{2, 1, 2}); !maps.Equal(got, map[int]bool{1: true, 2: true}) {
		t.Errorf("SetOf gives %v", got)
	}
	if got := By(words, length); !maps.Equal(got, map[int]string{1: "a", 2: "cc"}) {
		t.Errorf("By gives %v", got)
	}
	if got := Pick(words, append(Positions(2), 0)); !slices.Equal(got, []string{"a", "bb", "a"}) {
		t.Errorf("Pick gives %v", got)
	}
}
