//go:build !amd64 || purego

package unsnappy

const hasKernel = false

func decodeShort(*Block) {}

func decodeShortOfBoth(_, _ *Block) {}
