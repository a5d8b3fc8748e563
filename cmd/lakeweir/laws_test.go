package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// bench is a folder of files and tables, of which each trial gets a copy.
type bench struct {
	folder string
	// lines are those above the files, without comments.
	lines []string
}

// newBench unpacks an archive of testdata/laws, and runs its lines that start with $.
func newBench(t *testing.T, name string) *bench {
	archive, err := txtar.ParseFile("testdata/laws/" + name)
	b := &bench{folder: t.TempDir()}
	if err := cmp.Or(err, txtar.Write(archive, b.folder)); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.ReplaceAll(string(archive.Comment), "\\\n", "")) {
		line = strings.Join(strings.Fields(line), " ")
		script, prepares := strings.CutPrefix(line, "$ ")
		if prepares {
			if ran := shell(t, b.folder, script); ran.failed {
				t.Fatalf("%s: %s", script, ran.printed)
			}
		} else if line != "" && line[0] != '#' {
			b.lines = append(b.lines, line)
		}
	}
	return b
}

func (b *bench) copy(t *testing.T) string {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(b.folder)); err != nil {
		t.Fatal(err)
	}
	return folder
}

// effect is all that a script has done, without what differs from run to run.
type effect struct {
	failed         bool
	printed, state string
}

var passing = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\dT[\d:.]+Z|\d{12,}|\d+\.\d\ds|"seconds":[\d.e-]+`)
var fileID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)

func shell(t *testing.T, folder, script string) effect {
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = folder
	printed, err := command.CombinedOutput()
	if strings.Contains(string(printed), "without cgo") {
		t.Skip("SQL is not built in")
	}
	ran := effect{failed: err != nil, printed: passing.ReplaceAllString(strings.ReplaceAll(string(printed), folder, ""), "…")}
	if !ran.failed {
		ran.state = stateOf(t, folder)
	}
	return ran
}

// stateOf describes the tables in a folder, and names the other things in it.
func stateOf(t *testing.T, folder string) (state string) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		state += entry.Name() + "\n"
		if entry.IsDir() {
			state += fmt.Sprintln(describeTable(t, filepath.Join(folder, entry.Name())))
		}
	}
	return fileID.ReplaceAllString(strings.ReplaceAll(state, folder, ""), "…")
}

func describeTable(t *testing.T, location string) (string, error) {
	table, err := lakeweir.Open(location, lakeweir.Options{})
	if err != nil {
		return "", err
	}
	snapshot, err := table.Snapshot(t.Context())
	if err != nil {
		return "", err
	}
	reader, err := snapshot.Scan(t.Context(), lakeweir.ScanOptions{})
	if err != nil {
		return "", err
	}
	rows, err := lake.Lines(reader)
	slices.Sort(rows)
	history, historyErr := snapshot.History(t.Context())
	text := fmt.Sprintf("%+v %q", snapshot.Definition(), rows)
	for _, c := range history {
		text += fmt.Sprintln(c.Operation, c.Engine, c.EngineOperation, c.Token, c.Message, c.FilesAdded)
	}
	files, filesErr := snapshot.Files(t.Context(), "")
	var described []string
	for _, file := range files {
		described = append(described, fmt.Sprint(strings.HasPrefix(file.Path, location), file.Bytes))
	}
	slices.Sort(described)
	return text + fmt.Sprint(described), cmp.Or(err, historyErr, filesErr)
}

// way is one way of using a command, in a script in which $F stands for more flags.
type way struct {
	name, script string
	command      *cobra.Command
	// strict is set if the way refuses each flag that it has no claim about.
	strict bool
	// usual holds the effect without more flags, by the context.
	usual sync.Map
}

// claim says what flags do in a context, which is a script and other flags.
type claim struct {
	verdict, before, context, flags string
}

var flagName = regexp.MustCompile(`(?:^| )--([a-z][a-z\d-]*)`)

func (c claim) names() (names []string) {
	for _, found := range flagName.FindAllStringSubmatch(c.flags, -1) {
		names = append(names, found[1])
	}
	return names
}

func parseClaim(verdict, text string) claim {
	c := claim{verdict: verdict, flags: text}
	if end := strings.LastIndex(text, "; "); end >= 0 {
		c.before, c.flags = text[:end+2], text[end+2:]
	}
	if context, flags, found := strings.Cut(c.flags, " + "); found {
		c.context, c.flags = context, flags
	}
	return c
}

// flagLaw is what testdata/laws/flags.txtar says.
type flagLaw struct {
	*bench
	groups map[string][]*way
	claims map[*way][]claim
	// examples has a use of each flag of each command.
	examples map[string]claim
}

func (l *flagLaw) read(t *testing.T, line string) {
	head, text, _ := strings.Cut(line, ": ")
	words := strings.Fields(head)
	switch words[0] {
	case "way", "strict":
		w := &way{name: words[1], script: text, strict: words[0] == "strict"}
		before, _, _ := strings.Cut(text, "$F")
		w.command = commandOf(before)
		l.groups[w.name], l.groups["all"] = []*way{w}, append(l.groups["all"], w)
	case "group":
		l.groups[words[1]] = l.ways(t, strings.Fields(text))
	default:
		c := parseClaim(words[0], text)
		for _, w := range l.ways(t, words[1:]) {
			if w.command.Flag(c.names()[0]) != nil {
				l.claims[w] = append(l.claims[w], c)
				l.examples[w.command.Name()+c.names()[0]] = c
			}
		}
	}
}

func (l *flagLaw) ways(t *testing.T, names []string) (ways []*way) {
	for _, name := range names {
		if l.groups[name] == nil {
			t.Fatalf("there is no way or group %q", name)
		}
		ways = append(ways, l.groups[name]...)
	}
	return ways
}

// complete adds the refusals of a strict way, and returns the flags that nothing is said about.
func (l *flagLaw) complete(w *way) (silent []string) {
	w.command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		example, known := l.examples[w.command.Name()+flag.Name]
		switch {
		case slices.ContainsFunc(l.claims[w], func(c claim) bool { return slices.Contains(c.names(), flag.Name) }):
		case w.strict && known && example.verdict != "tested":
			l.claims[w] = append(l.claims[w], claim{verdict: "refused", flags: example.flags})
		default:
			silent = append(silent, flag.Name)
		}
	})
	return silent
}

func (l *flagLaw) try(t *testing.T, w *way, c claim) {
	run := func(flags string) effect {
		return shell(t, l.copy(t), c.before+strings.Replace(w.script, "$F", c.context+" "+flags, 1))
	}
	if c.verdict == "tested" {
		wantTested(t, c)
		return
	}
	cached, found := w.usual.Load(c.before + c.context)
	if !found {
		cached = run("")
		w.usual.Store(c.before+c.context, cached)
	}
	without, with := cached.(effect), run(c.flags)
	holds := map[string]bool{
		"honoured": !with.failed && with != without,
		"harmless": !with.failed && with == without,
		"refused":  with.failed && !without.failed && !strings.Contains(with.printed, "unknown flag"),
	}
	if !holds[c.verdict] {
		t.Errorf("%s is not %s in: %s%s\nwithout: %+v\nwith: %+v", c.flags, c.verdict, c.before, w.script, without, with)
	}
}

// The law of flags: on each command that takes it, a flag is honoured, harmless or refused.
func TestLawOfFlags(t *testing.T) {
	t.Parallel()
	l := &flagLaw{bench: newBench(t, "flags.txtar"), groups: map[string][]*way{}, claims: map[*way][]claim{}, examples: map[string]claim{}}
	for _, line := range l.lines {
		l.read(t, line)
	}
	for _, w := range l.groups["all"] {
		if silent := l.complete(w); silent != nil {
			t.Errorf("testdata/laws/flags.txtar needs a line on what --%s does in the way %q", strings.Join(silent, ", --"), w.name)
		}
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			for _, c := range l.claims[w] {
				t.Run("--"+c.names()[0], func(t *testing.T) { l.try(t, w, c) })
			}
		})
	}
	root := new(app).rootCommand()
	eachCommand(root, func(command *cobra.Command) {
		isIt := func(w *way) bool { return w.command.CommandPath() == command.CommandPath() }
		if !command.HasSubCommands() && !slices.ContainsFunc(l.groups["all"], isIt) {
			t.Errorf("testdata/laws/flags.txtar needs a way to use %s", command.CommandPath())
		}
	})
	all := slices.Concat(slices.Collect(maps.Values(l.claims))...)
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.ContainsFunc(all, func(c claim) bool { return slices.Contains(c.names(), flag.Name) }) {
			t.Errorf("testdata/laws/flags.txtar needs a line on what --%s does", flag.Name)
		}
	})
}
