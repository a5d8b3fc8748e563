//go:build !amd64 || purego

package json

func skipPlain(_ []byte, i int) int { return i }
