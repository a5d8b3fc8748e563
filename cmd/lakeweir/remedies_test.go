package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// eachMessage visits the strings of the product's source.
func eachMessage(t *testing.T, visit func(path, text string, inErrorf bool)) {
	err := filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{"testdata", "testkit", "bench", "examples", "option"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		var inspect func(root ast.Node, inErrorf bool)
		inspect = func(root ast.Node, inErrorf bool) {
			ast.Inspect(root, func(node ast.Node) bool {
				if literal, is := node.(*ast.BasicLit); is && literal.Kind == token.STRING {
					visit(path, literal.Value, inErrorf)
				}
				call, isCall := node.(*ast.CallExpr)
				if !isCall || !isOptionErrorf(call) {
					return true
				}
				inspect(call.Args[0], true)
				for _, argument := range call.Args[1:] {
					inspect(argument, false)
				}
				return false
			})
		}
		inspect(file, false)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func isOptionErrorf(call *ast.CallExpr) bool {
	selector, is := call.Fun.(*ast.SelectorExpr)
	if !is {
		return false
	}
	from, is := selector.X.(*ast.Ident)
	return is && from.Name == "option" && selector.Sel.Name == "Errorf"
}

var bracedOption = regexp.MustCompile(`\{([a-z][a-z-]*)(?: [^{}]+)?\}`)

// The law of remedies: a refusal names a way out, and that way works.
func TestLawOfRemedies(t *testing.T) {
	t.Parallel()
	b := newBench(t, "remedies.txtar")
	followed := map[string]bool{}
	for _, line := range b.lines {
		script, remedy, _ := strings.Cut(line, " => ")
		flags := claim{flags: remedy}.names()
		for _, name := range flags {
			followed[name] = true
		}
		t.Run(strings.Join(flags, ","), func(t *testing.T) {
			t.Parallel()
			follow(t, b, script, remedy)
		})
	}
	root := new(app).rootCommand()
	eachMessage(t, func(path, text string, inErrorf bool) {
		for _, found := range bracedOption.FindAllStringSubmatch(text, -1) {
			switch {
			case !inErrorf:
			case ownersOf(found[1], root) == nil:
				t.Errorf("%s names --%s, which no command has", path, found[1])
			case !followed[found[1]]:
				t.Errorf("%s names --%s; testdata/laws/remedies.txtar needs a line that follows that", path, found[1])
			}
		}
		if strings.Contains(text, "lakeweir ") || !strings.HasPrefix(text, "`") {
			checkExists(t, root, path, text)
		}
	})
}

// otherPrograms are those whose flags our texts quote.
var otherPrograms = regexp.MustCompile(`\b(psql|curl|go build|rm -rf) [^\n']*`)

func checkExists(t *testing.T, root *cobra.Command, path, text string) {
	for _, name := range (claim{flags: otherPrograms.ReplaceAllString(text, "")}).names() {
		if ownersOf(name, root) == nil && name != "help" {
			t.Errorf("%s names --%s, which no command has", path, name)
		}
	}
	for _, found := range regexp.MustCompile(`(?:use|with|run|see|try) '?lakeweir ([a-z-]+)`).FindAllStringSubmatch(text, -1) {
		if command, _, _ := root.Find(found[1:]); command == root {
			t.Errorf("%s names the command %s, which there is not", path, found[1])
		}
	}
}

// follow runs a script whose last command is refused, and then takes the way out.
func follow(t *testing.T, b *bench, script, remedy string) {
	flags := claim{flags: remedy}.names()
	if script == "tested" {
		wantTested(t, claim{flags: remedy})
		return
	}
	folder := b.copy(t)
	last := parseClaim("", script)
	if prepared := shell(t, folder, last.before); prepared.failed {
		t.Fatalf("%s: %s", last.before, prepared.printed)
	}
	before := stateOf(t, folder)
	refusal := shell(t, folder, last.flags)
	if !refusal.failed || !strings.Contains(refusal.printed, "--"+flags[0]) {
		t.Fatalf("%s is not refused with --%s named: %s", last.flags, flags[0], refusal.printed)
	}
	if after := stateOf(t, folder); after != before && !strings.Contains(last.flags, "--rejects") {
		t.Errorf("the refusal has left\n%s\nand not\n%s", after, before)
	}
	mended := last.flags
	for _, name := range flags {
		if flag := commandOf(last.flags).Flag(name); flag == nil || repeatable(flag) {
			continue
		}
		mended = regexp.MustCompile(` --`+name+`[ =]("[^"]*"|'[^']*'|\S+)`).ReplaceAllString(mended, "")
	}
	mended += " " + remedy
	if left, leaves := strings.CutPrefix(remedy, "without "); leaves {
		mended = strings.Replace(last.flags, left, "", 1)
	} else if strings.HasPrefix(remedy, "lakeweir ") {
		mended = strings.Replace(remedy, "AGAIN", last.flags, 1)
	}
	if ran := shell(t, folder, mended); ran.failed {
		t.Errorf("%s: %s\nafter the refusal: %s", mended, ran.printed, refusal.printed)
	}
	checkPlaced(t, last.flags, refusal.printed)
}

// commandOf returns the last command of a line.
func commandOf(line string) *cobra.Command {
	command, _, _ := new(app).rootCommand().Find(strings.Fields(line[strings.LastIndex(line, "lakeweir "):])[1:])
	return command
}

// checkPlaced checks that each flag in a refusal is the command's own, or stands after one that has it.
func checkPlaced(t *testing.T, line, message string) {
	failed := commandOf(line)
	for _, found := range flagName.FindAllStringSubmatchIndex(message, -1) {
		name := message[found[2]:found[3]]
		if name != "help" && !isPlaced(ownersOf(name, failed), failed, message[:found[0]]) {
			t.Errorf("%s has no --%s: %s", failed.CommandPath(), name, message)
		}
	}
}

// wantTested checks that the file which a claim names first tries its flags, or the
// options of the library that have their names.
func wantTested(t *testing.T, c claim) {
	file, _, _ := strings.Cut(c.flags, " ")
	test, err := os.ReadFile(filepath.Join(repository, file))
	for _, name := range c.names() {
		if !regexp.MustCompile(`(?i)--` + name + `|` + strings.ReplaceAll(name, "-", "") + `\w*(:| =)`).Match(test) {
			t.Errorf("%s does not try --%s: %v", file, name, err)
		}
	}
}
