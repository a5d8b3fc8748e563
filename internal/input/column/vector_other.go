//go:build !amd64 || purego

package column

func (*Builder) appendVectors(cursor, int) (done int, empties bool) { return 0, false }
