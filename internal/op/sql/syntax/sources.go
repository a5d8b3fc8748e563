package syntax

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Source is a name that stands where a query takes a table. A few may be something
// else: none is a table only because it is found there.
type Source struct {
	Name
	// View is the name under which the statement's texts look for it. For a file, or a
	// table at a Point, that is a name of its own, which ends as the one it replaces.
	View []string
	// File is set if it names files, unless a table has just that name.
	File bool
	// Point, if set, chooses an earlier version.
	Point *Point
	// Changes is set where the table is the argument of that function.
	Changes *Changes
}

// Changes is changes(t [, since [, until]]).
type Changes struct{ Since, Until *Point }

// IsWord reports whether DuckDB would never take the source for files by itself. It may
// then be one of DuckDB's own tables, even if it is a string.
func (s Source) IsWord() bool { return !strings.ContainsAny(s.String(), "./*") }

// Point is AT (VERSION => …) or AT (TIMESTAMP => …).
type Point struct {
	IsTime bool
	Value  Text
}

// level is what is known of the text within one pair of brackets.
type level struct {
	// inQuery tells the FROM of a query from that of extract(year FROM day).
	inQuery bool
	// inFrom is set where a comma leads to another table.
	inFrom bool
}

var clausesAfterFrom = []string{
	"SELECT", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "VALUES", "SET",
}

// sources finds the statement's sources, and respells those that DuckDB is not to resolve.
func (p *parser) sources(s *Statement) {
	levels := []level{{inQuery: !p.peek().is("COPY")}}
	expectsTable, awaitsUsing := false, false
	for i, t := range p.tokens {
		here, wanted := &levels[len(levels)-1], expectsTable
		expectsTable = false
		previous := p.tokens[max(i-1, 0)]
		switch {
		case t.nesting() > 0:
			opensQuery := p.from(i+1).peek().is("FROM") && !previous.is("TRIM")
			levels = append(levels, level{inQuery: opensQuery, inFrom: wanted})
			expectsTable = wanted
		case t.nesting() < 0:
			levels = levels[:max(len(levels)-1, 1)]
		case previous.is("."):
		case t.is(clausesAfterFrom...), t.is("MATCHED") && previous.is("WHEN", "NOT"):
			here.inQuery, here.inFrom = true, false
		case t.is("FROM") && previous.is("DELETE"), t.is("INTO") && previous.is("MERGE"):
			awaitsUsing = true
		case t.is("TABLE") && previous.is("CREATE", "REPLACE", "TEMP", "TEMPORARY", "OVERWRITE"):
		case t.is("FROM") && here.inQuery && (!previous.is("DISTINCT") || i > 1 && p.tokens[i-2].is("SELECT")),
			t.is("USING") && awaitsUsing:
			here.inFrom, expectsTable, awaitsUsing = true, true, false
		case t.is("JOIN", "TABLE", "DESCRIBE", "SUMMARIZE", "PIVOT", "UNPIVOT"), t.is("COPY") && i == 0, t.is(",") && here.inFrom:
			expectsTable = true
		case wanted && p.from(i).accept("changes", "("):
			p.changes(s, i)
		case t.kind == word && p.from(i+1).peek().is("("):
			p.readWhole(i)
		case wanted && (t.isName() || t.kind == plainString):
			p.source(s, i)
		case t.kind == plainString && p.readsFile(i):
			s.Files = append(s.Files, Name{Parts: []string{t.value()}, At: t.at})
		}
	}
}

var dataExtension = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\.(csv|tsv|json|jsonl|ndjson|parquet|arrow|xlsx)(\.gz|\.zst)?$`)
})

func (p *parser) source(s *Statement, i int) {
	first, rest := p.tokens[i], p.from(i)
	var source Source
	if first.kind == plainString {
		source.Name = Name{At: first.at, Parts: []string{rest.take("a file", plainString)}}
		source.File = true
	} else {
		source.Name = rest.tableName()
		source.File = dataExtension().MatchString(source.String())
	}
	if rest.err != nil || rest.peek().is("(") {
		return
	}
	nameTokens := p.tokens[i:rest.next]
	source.View, source.Point = source.Parts, rest.pointAfterAlias()
	p.err = cmp.Or(p.err, rest.err)
	own := ownSchema(first)
	switch {
	case source.Point != nil:
		source.View = []string{own, source.last()}
	case source.File && len(source.Parts) == 1 && !source.IsWord():
		source.View = []string{own, stem(source.last())}
	case len(source.Parts) > 2 && strings.EqualFold(source.Parts[0], "main"):
		// That is the usual catalog in Unity, and DuckDB finds no schema below its own of that name.
		source.View = []string{strings.Join(source.Parts[:len(source.Parts)-1], "."), source.last()}
	}
	if !slices.Equal(source.View, source.Parts) {
		rename(nameTokens, source.View)
	}
	if source.File {
		s.Files = append(s.Files, source.Name)
	}
	s.Sources = append(s.Sources, source)
}

func (p *parser) changes(s *Statement, i int) {
	rest := p.from(i + 2)
	source := Source{Changes: new(Changes), View: []string{ownSchema(p.tokens[i]), "changes"}}
	if rest.peek().kind == plainString {
		source.Name = Name{At: rest.peek().at, Parts: strings.Split(rest.take("a table", plainString), ".")}
	} else {
		source.Name = rest.tableName()
	}
	for _, point := range []**Point{&source.Changes.Since, &source.Changes.Until} {
		if rest.accept(",") {
			*point = &Point{Value: rest.text(rest.some("a version", ","))}
		}
	}
	rest.expect(")")
	p.err = cmp.Or(p.err, rest.err)
	rename(p.tokens[i:rest.next], source.View)
	s.Sources = append(s.Sources, source)
}

// ownSchema is a name for nothing but the source that starts with a token.
func ownSchema(first token) string { return fmt.Sprintf("lakeweir %d", first.at) }

func rename(tokens []token, view []string) {
	blank(tokens)
	tokens[0].sql = Fill("?.? ", QuoteName(view[0]), QuoteName(view[1])).String()
}

func blank(tokens []token) {
	for i := range tokens {
		tokens[i].sql = " "
	}
}

// stem is the name by which a query knows a file that it gives no alias.
func stem(file string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(path.Base(file), "."), ".")
	if name == "" {
		return "file"
	}
	return name
}

// pointAfterAlias takes a table's Point out of the text. DuckDB has it after the alias,
// and Spark before.
func (p *parser) pointAfterAlias() *Point {
	if !p.atPoint() {
		p.accept("AS")
		if !p.peek().isName() || p.peek().is("JOIN") {
			return nil
		}
		p.next++
	}
	start := p.next
	point := p.point()
	blank(p.tokens[start:p.next])
	return point
}

func (p *parser) atPoint() bool {
	return p.from(p.next).accept("AT", "(") || p.peek().is("VERSION", "TIMESTAMP") && p.from(p.next+1).accept("AS", "OF")
}

// point reads a Point, if one comes next.
func (p *parser) point() *Point {
	if p.err != nil || !p.atPoint() {
		return nil
	}
	bracketed := p.accept("AT", "(")
	point := &Point{IsTime: p.peek().is("TIMESTAMP")}
	if !p.acceptOne("VERSION", "TIMESTAMP") {
		p.expected("VERSION or TIMESTAMP")
	}
	if bracketed {
		p.expect("=", ">")
		point.Value = p.text(p.some("a value"))
		p.expect(")")
		return point
	}
	p.expect("AS", "OF")
	start := p.next
	p.take("a number or a string", number, plainString)
	point.Value = p.text(p.tokens[start:p.next])
	return point
}

// readsFile reports whether a token starts the arguments of read_csv or the like.
func (p *parser) readsFile(i int) bool {
	for i > 1 && p.tokens[i-1].is("(", "[") {
		i--
		if strings.HasPrefix(strings.ToLower(p.tokens[i-1].text), "read_") {
			return true
		}
	}
	return false
}

var (
	textReaders  = []string{"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_ndjson_auto"}
	typedReaders = []string{"read_parquet", "parquet_scan"}
	// With these a call says itself what the columns are, or cannot unite them.
	fixingOptions = []string{"columns", "schema", "auto_detect", "store_rejects", "rejects_table", "rejects_scan"}
)

// readWhole makes a call of one of DuckDB's readers take its types from every row, and
// its columns from every file, unless it says otherwise. By itself DuckDB rounds a late
// 2.9 to the integers that it saw first, and drops the columns that the first file lacks.
func (p *parser) readWhole(i int) {
	function := p.tokens[i]
	if !function.is(textReaders...) && !function.is(typedReaders...) {
		return
	}
	rest := p.from(i + 1)
	var given []token
	rest.bracketed(func() {
		if rest.ahead(1).is("=", ":") {
			given = append(given, rest.peek())
		}
		rest.until(",")
	})
	if rest.err != nil || p.tokens[rest.next-2].is("(") {
		return
	}
	gives := func(options ...string) bool {
		return slices.ContainsFunc(given, func(t token) bool { return t.is(options...) })
	}
	added := ""
	if function.is(textReaders...) && !gives("sample_size") {
		added += ", sample_size = -1"
	}
	if !gives("union_by_name") && !gives(fixingOptions...) {
		added += ", union_by_name = true"
	}
	if p.tokens[rest.next-2].is(",") {
		added = strings.TrimPrefix(added, ",")
	}
	p.tokens[rest.next-1].sql = added + ")"
}
