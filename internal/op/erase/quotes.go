package erase

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Shorter values are in any text by chance.
const minQuoted, minQuotedDigits = 3, 5

var literals = regexp.MustCompile(`'((?:[^']|'')*)'|\b\d+\b`)

// quoted is the values that name the rows, as a text would have them.
type quoted struct {
	values  map[string]bool
	longest int
}

func quotedBy(target Target) quoted {
	var texts []string
	if target.Keys != nil {
		texts = target.Keys.texts()
	}
	for _, found := range literals.FindAllStringSubmatch(target.Where, -1) {
		text := found[0]
		if text[0] == '\'' {
			text = strings.ReplaceAll(found[1], "''", "'")
		}
		texts = append(texts, strings.Trim(text, "%"))
	}
	q := quoted{values: map[string]bool{}}
	for _, text := range texts {
		text = strings.TrimFunc(text, func(r rune) bool { return !inWord(r) })
		isNumber := strings.Trim(text, "0123456789") == ""
		if len(text) >= minQuoted && (!isNumber || len(text) >= minQuotedDigits) {
			q.values[text], q.longest = true, max(q.longest, len(text))
		}
	}
	return q
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// in reports whether a text has one of the values, and not just as a part of a word.
func (q quoted) in(text string) bool {
	if len(q.values) == 0 {
		return false
	}
	var starts []int
	wasInWord := false
	for at, r := range text + " " {
		isInWord := inWord(r) && r != utf8.RuneError
		if isInWord && !wasInWord {
			starts = append(starts, at)
		}
		for len(starts) > 0 && at-starts[0] > q.longest {
			starts = starts[1:]
		}
		for i := 0; wasInWord && !isInWord && i < len(starts); i++ {
			if q.values[text[starts[i]:at]] {
				return true
			}
		}
		wasInWord = isInWord
	}
	return false
}

// inName is in for a path, whose folders may spell a value with escapes.
func (q quoted) inName(relative string) bool {
	plain, err := url.PathUnescape(relative)
	return q.in(relative) || err == nil && q.in(plain)
}
