//go:build !purego

package unsnappy

const hasKernel = true

// tagRule tells the kernel how to treat an element. Its layout is known there.
//
//nolint:unused // the assembly reads it
type tagRule struct {
	offsetMask, offsetHigh uint16 // applied to the two bytes after the tag
	leastOffset            uint16 // so that a copy does not overlap itself
	length                 uint16 // above 64 for what the kernel leaves
}

//nolint:unused // the assembly reads it
var tagRules = func() (rules [256]tagRule) {
	const left = 0xFFFF
	for tag := range uint16(len(rules)) {
		switch length := tag>>2 + 1; {
		case tag&3 == literal && length <= 60:
			rules[tag] = tagRule{length: length}
		case tag&3 == copy1:
			length = 4 + tag>>2&7
			rules[tag] = tagRule{offsetMask: 0xFF, offsetHigh: tag >> 5 << 8, leastOffset: length, length: length}
		case tag&3 == copy2:
			rules[tag] = tagRule{offsetMask: 0xFFFF, leastOffset: length, length: length}
		default:
			rules[tag] = tagRule{length: left}
		}
	}
	return rules
}()

// decodeShort decodes elements of up to 64 bytes. It stops at any other, at a fault, and
// near the end of either slice, so some of the block is left.
//
//go:noescape
func decodeShort(a *Block)

// decodeShortOfBoth takes an element of each block in turn, until decodeShort would stop in one.
//
//go:noescape
func decodeShortOfBoth(a, b *Block)
