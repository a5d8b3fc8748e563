//go:build !purego

package csv

import "golang.org/x/sys/cpu"

var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

//go:noescape
func classifyAVX2(out *block, text *byte, blocks int, quote, delimiter byte) (ascii bool)

//go:noescape
func flattenBMI(out *int32, words *uint64, count int, base int32) int

func classify(out []block, text []byte, quote, delimiter byte) (ascii bool) {
	if !vectors || len(out) == 0 {
		return classifyPortable(out, text, quote, delimiter)
	}
	_ = text[len(out)*blockSize-1]
	return classifyAVX2(&out[0], &text[0], len(out), quote, delimiter)
}

func flatten(out []int32, words []uint64, base int32) int {
	if !vectors || len(words) == 0 {
		return flattenPortable(out, words, base)
	}
	_ = out[len(words)*blockSize+flattenSlack-1]
	return flattenBMI(&out[0], &words[0], len(words), base)
}
