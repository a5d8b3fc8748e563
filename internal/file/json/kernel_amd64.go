//go:build !purego

package json

// skipPlain passes over what it can of a plain run.
//
//go:noescape
func skipPlain(data []byte, i int) int
