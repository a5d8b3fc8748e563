package format

// Note is what a commit says to the people who read the history.
type Note struct {
	Message string `json:"message,omitempty"`
	// Inputs names the first files that the write read, and MoreInputs counts the others.
	Inputs     []string `json:"inputs,omitempty"`
	MoreInputs int      `json:"more_inputs,omitempty"`
}

// inputBytes bounds the names in a Note, since Iceberg writes each again with every later commit.
const inputBytes = 1024

// SetInputs keeps as many names as there is room for.
func (n *Note) SetInputs(names []string) {
	room := inputBytes
	n.Inputs = nil
	for _, name := range names {
		room -= len(name)
		if room < 0 {
			break
		}
		n.Inputs = append(n.Inputs, name)
	}
	n.MoreInputs = len(names) - len(n.Inputs)
}

// Empty reports whether there is nothing to record.
func (n *Note) Empty() bool { return n.Message == "" && len(n.Inputs)+n.MoreInputs == 0 }
