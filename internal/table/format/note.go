package format

import (
	"slices"
	"strings"
)

// Note is what a commit says to the people who read the history.
type Note struct {
	Message string `json:"message,omitempty"`
	// Inputs names the first files that the write read, and MoreInputs counts the others.
	Inputs     []string `json:"inputs,omitempty"`
	MoreInputs int      `json:"more_inputs,omitempty"`
}

// inputBytes bounds the names in a Note, since Iceberg writes each again with every later commit.
const inputBytes = 1024

// AddInputs keeps as many names as there is room for, each once, and counts the others.
func (n *Note) AddInputs(names ...string) {
	room := inputBytes - len(strings.Join(n.Inputs, ""))
	for _, name := range names {
		switch {
		case slices.Contains(n.Inputs, name):
		case n.MoreInputs > 0 || len(name) > room:
			n.MoreInputs++
		default:
			n.Inputs, room = append(n.Inputs, strings.ToValidUTF8(name, "?")), room-len(name)
		}
	}
}

// Empty reports whether there is nothing to record.
func (n *Note) Empty() bool { return n.Message == "" && len(n.Inputs)+n.MoreInputs == 0 }
