package column

import (
	"bytes"
	"unsafe"
)

func (b *Builder) appendStrings(c cursor, ends []int32, quote int, plainQuotes bool) int {
	longestQuoted := 0
	if plainQuotes {
		longestQuoted = shortString
	}
	done, empties := 0, false
	for done < len(ends) {
		// As many cells as are sure to fit if they are short.
		count := min(len(ends)-done, (cap(b.text)-len(b.text))/shortString)
		copied, sawEmpty := copyShort(c.from(done), ends[done:][:count], &b.text, quote, longestQuoted)
		if done, empties = done+copied, empties || sawEmpty; copied == count && count > 0 {
			continue
		}
		p, length := c.at(done)
		text := unsafe.Slice((*byte)(p), length)
		if length > 0 && int(text[0]) == quote {
			if !plainQuotes && !endsAtOnlyQuote(text[1:], byte(quote)) {
				break
			}
			text = text[1 : length-1]
		}
		if len(b.text)+len(text)+shortString > cap(b.text) {
			b.growText(len(text)+shortString, b.length+done)
		}
		b.text = append(b.text, text...)
		ends[done], done, empties = int32(len(b.text)), done+1, empties || length == 0
	}
	if empties {
		b.markEmpties(c, done)
	}
	return done
}

// shortString is the longest string that is copied as a block of one size, which is
// quicker than copying just its bytes.
const shortString = 48

// copyShort appends cells to text until one is not short. It has no call and no
// branch that depends on the cells, so as to keep to registers and keep its pace.
func copyShort(c cursor, ends []int32, text *[]byte, quote, longestQuoted int) (done int, empties bool) {
	to, used, shortest := unsafe.Pointer(unsafe.SliceData(*text)), len(*text), 1
	for ; done < len(ends); done++ {
		p, length := c.at(done)
		quoted, longest := 0, shortString
		if int(*(*byte)(p)) == quote {
			quoted = 1
		}
		if longest -= -quoted & (shortString - longestQuoted); length > longest {
			break
		}
		from, into := unsafe.Add(p, quoted), unsafe.Add(to, used)
		copy16(into, from, 0)
		copy16(into, from, 16)
		copy16(into, from, 32)
		used, shortest = used+length-2*quoted, min(shortest, length)
		ends[done] = int32(used)
	}
	*text = (*text)[:used]
	return done, shortest == 0
}

func copy16(to, from unsafe.Pointer, offset int) {
	*(*[16]byte)(unsafe.Add(to, offset)) = *(*[16]byte)(unsafe.Add(from, offset))
}

func endsAtOnlyQuote(text []byte, quote byte) bool {
	return len(text) > 0 && bytes.IndexByte(text, quote) == len(text)-1
}
