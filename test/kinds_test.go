package test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// settledKinds are those for which every switch over a type has been read: each has a
// case for the kind, or is right without one. Add a new kind here last.
var settledKinds = strings.Fields(`Boolean Byte Short Int Long Float Double Decimal Date Time Timestamp TimestampTZ
	TimestampNs TimestampTZNs String Binary Fixed UUID Variant Geometry Geography Struct List Map Void`)

func TestANewKindIsInEverySwitch(t *testing.T) {
	t.Parallel()
	declared, switches := kindsAndSwitches(t)
	if len(declared) < len(settledKinds) || len(switches) < 40 {
		t.Fatalf("only %d kinds and %d switches were found", len(declared), len(switches))
	}
	for _, kind := range declared {
		for place, cases := range switches {
			if !slices.Contains(settledKinds, kind) && !slices.Contains(cases, kind) {
				t.Errorf("%s: the switch has no case for %s", place, kind)
			}
		}
	}
}

// kindsAndSwitches returns the constants of schema.Kind, and the kinds that each switch names.
func kindsAndSwitches(t *testing.T) (declared []string, switches map[token.Position][]string) {
	positions, switches := token.NewFileSet(), map[token.Position][]string{}
	err := filepath.WalkDir("../internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.ValueSpec:
				if schemaName(file, node.Type) == "Kind" && len(node.Values) > 0 {
					declared = append(declared, node.Names[0].Name)
				}
			case *ast.SwitchStmt:
				cases := caseNames(file, node)
				if slices.ContainsFunc(cases, func(name string) bool { return slices.Contains(settledKinds, name) }) {
					switches[positions.Position(node.Pos())] = cases
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return declared, switches
}

func caseNames(file *ast.File, statement *ast.SwitchStmt) (names []string) {
	for _, clause := range statement.Body.List {
		for _, condition := range clause.(*ast.CaseClause).List {
			for node := range ast.Preorder(condition) {
				names = append(names, schemaName(file, node))
			}
		}
	}
	return names
}

// schemaName returns the name in package schema that a node may stand for.
func schemaName(file *ast.File, node ast.Node) string {
	switch node := node.(type) {
	case *ast.Ident:
		if file.Name.Name == "schema" {
			return node.Name
		}
	case *ast.SelectorExpr:
		if from, ok := node.X.(*ast.Ident); ok && from.Name == "schema" {
			return node.Sel.Name
		}
	}
	return ""
}
