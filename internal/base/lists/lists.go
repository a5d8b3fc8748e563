// Package lists has the loops over slices that package slices lacks. They call a
// function for each item, so they are for columns and files, and not for rows.
package lists

// Map returns what convert makes of each item. The result is never nil.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// TryMap is Map that stops at the first error.
func TryMap[T, U any](items []T, convert func(T) (U, error)) ([]U, error) {
	converted := make([]U, len(items))
	for i, item := range items {
		var err error
		if converted[i], err = convert(item); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// Set returns the keys of the items.
func Set[T any, K comparable](items []T, key func(T) K) map[K]bool {
	set := make(map[K]bool, len(items))
	for _, item := range items {
		set[key(item)] = true
	}
	return set
}

// SetOf returns the items themselves as a set.
func SetOf[T comparable](items []T) map[T]bool { return Set(items, func(item T) T { return item }) }

// By returns the items under their keys. Of several with one key, the last stays.
func By[T any, K comparable](items []T, key func(T) K) map[K]T {
	byKey := make(map[K]T, len(items))
	for _, item := range items {
		byKey[key(item)] = item
	}
	return byKey
}

// Sum adds up a number of each item.
func Sum[T any, N int | int64](items []T, number func(T) N) (sum N) {
	for _, item := range items {
		sum += number(item)
	}
	return sum
}

// Pick returns the items at the given positions.
func Pick[T any](items []T, positions []int) []T {
	return Map(positions, func(position int) T { return items[position] })
}

// Positions returns the numbers from 0 to n-1.
func Positions[N int | int32](n N) []N {
	positions := make([]N, n)
	for i := range positions {
		positions[i] = N(i)
	}
	return positions
}
