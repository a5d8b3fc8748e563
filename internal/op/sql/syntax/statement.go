// Package syntax cuts a script into statements, and reads what each one does to
// which table. Queries and expressions stay text, for DuckDB to read.
package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Kind says who runs a statement, and how.
type Kind int

// The kinds of statement.
const (
	// Select is any statement that returns rows.
	Select Kind = iota
	// Command is DuckDB's own, changes no table and returns nothing.
	Command
	Insert
	Create
	Delete
	Update
	Merge
	// Transaction is the statements from BEGIN to COMMIT or ROLLBACK.
	Transaction
)

// Statement is one statement. Each kind sets only the fields that it can have.
type Statement struct {
	Kind Kind
	// At is where the statement starts in the script.
	At int
	// Explain is a part of Query too, where DuckDB runs the whole statement.
	Explain, Analyze bool
	// Sources holds what stands where a query takes a table.
	Sources []Source
	// Files holds the strings that name files, whoever reads them.
	Files []Name
	// Copies is set for COPY … TO, the one Command that has an effect outside the script.
	Copies bool

	// With is the WITH clause in front of a write.
	With Text
	// Table is the target of a write, or the table or view that a Command defines.
	Table Name
	// Query is the whole of a Select or a Command, and the source of a write.
	Query Text

	// Mode is empty for a plain INSERT.
	Mode    format.Operation
	Columns []Name
	ByName  bool
	// Values replaces Query where that is only a VALUES list.
	Values [][]Value
	// OnlyFile is set where Query takes all of a file and nothing else.
	OnlyFile bool

	// Conflict is set by ON CONFLICT, and by INSERT OR IGNORE.
	Conflict *Conflict

	IfNotExists, Replace bool
	Definitions          []Column
	Format               string
	Definition           format.Definition

	Alias       string
	Assignments []Assignment
	From, Where Text

	Join    Join
	Clauses []Clause

	// Body is the statements of a Transaction. Its Table is the target of those that write.
	Body     []*Statement
	Rollback bool
}

// Writes reports whether the statement is a write to Table.
func (s *Statement) Writes() bool {
	return s.Kind != Select && s.Kind != Command && s.Table.Parts != nil
}

// Commits reports whether running the statement may make a version.
func (s *Statement) Commits() bool { return s.Writes() && !s.Rollback && (!s.Explain || s.Analyze) }

// Flatten returns the statements with each Transaction replaced by its Body.
func Flatten(statements []*Statement) (flat []*Statement) {
	for _, s := range statements {
		if s.Kind == Transaction {
			flat = append(flat, s.Body...)
		} else {
			flat = append(flat, s)
		}
	}
	return flat
}

// Name is a name, whose parts have no quotes.
type Name struct {
	Parts []string
	At    int
}

func (n Name) String() string { return strings.Join(n.Parts, ".") }

func (n Name) last() string { return n.Parts[len(n.Parts)-1] }

// Value is an expression whose result goes straight into a column.
type Value struct {
	Text
	At int
	// Default is set for the keyword DEFAULT.
	Default bool
	// Number is set if the expression is nothing but a number, with any sign.
	Number string
}

// Assignment is a part of SET.
type Assignment struct {
	Column Name
	Value  Value
}

// Column is a column of CREATE TABLE.
type Column struct {
	Name
	Type     Text
	Required bool
	Default  *Value
	Comment  string
	// Identity is the clause that starts with GENERATED, or nil.
	Identity Text
}

// Parse reads statements between semicolons, in which $name is the text that
// parameters has for name. Its errors are of type *Error.
func Parse(script string, parameters map[string]string) ([]*Statement, error) {
	for at, r := range script {
		if r == utf8.RuneError && !strings.HasPrefix(script[at:], string(r)) {
			return nil, Errorf(at, "the text is not UTF-8; convert it")
		}
	}
	tokens, err := tokenize(script)
	if err != nil {
		return nil, err
	}
	if err := respell(tokens, parameters); err != nil {
		return nil, err
	}
	var all sequence
	for len(tokens) > 0 {
		length := slices.IndexFunc(tokens, func(t token) bool { return t.is(";") })
		if length < 0 {
			length = len(tokens)
		}
		if length > 0 {
			p := &parser{script: script, tokens: tokens[:length]}
			all.read(p)
			if p.err != nil {
				return nil, p.err
			}
		}
		tokens = tokens[min(length+1, len(tokens)):]
	}
	if all.open != nil {
		return nil, Errorf(all.open.At, "this transaction does not end; add COMMIT")
	}
	return all.statements, nil
}

func (p *parser) statement() *Statement {
	s := &Statement{At: p.peek().at}
	p.checkBrackets()
	p.sources(s)
	s.Explain = p.accept("EXPLAIN")
	s.Analyze = s.Explain && p.acceptOne("ANALYZE", "ANALYSE")
	if p.peek().is("WITH") {
		s.With = p.withClause()
	}
	switch {
	case p.accept("INSERT"):
		p.insert(s)
	case p.accept("DELETE"):
		p.delete(s)
	case p.accept("UPDATE"):
		p.update(s)
	case p.accept("MERGE"):
		p.merge(s)
	case p.accept("CREATE", "TABLE"):
		p.create(s)
	case p.accept("CREATE", "OR", "REPLACE", "TABLE"):
		s.Replace = true
		p.create(s)
	default:
		s.Kind = p.foreignKind(s)
		if s.Explain {
			s.Kind = Select
		}
		s.With = nil
		s.Query, p.next = p.text(p.tokens), len(p.tokens)
	}
	return s
}

// foreignKind admits the statements that DuckDB may run by itself.
func (p *parser) foreignKind(s *Statement) Kind {
	switch {
	case p.peek().is("SELECT", "FROM", "VALUES", "TABLE", "(", "DESCRIBE", "SUMMARIZE", "PIVOT", "UNPIVOT"):
		return Select
	case p.accept("SET", "VARIABLE"):
	case p.accept("COPY"):
		p.until("TO", "FROM")
		s.Copies = p.peek().is("TO")
	case p.accept("CREATE"):
		p.accept("OR", "REPLACE")
		if !p.peek().is("TEMP", "TEMPORARY", "VIEW", "MACRO", "FUNCTION") {
			p.expected("TABLE, TEMP TABLE, VIEW or MACRO")
		}
		p.acceptOne("TEMP", "TEMPORARY")
		if p.acceptOne("TABLE", "VIEW") {
			p.accept("IF", "NOT", "EXISTS")
			s.Table = p.tableName()
		}
	case p.peek().is("ALTER"):
		p.failAt(p.peek(), "there is no ALTER; change a table with lakeweir alter")
	case p.peek().is("TRUNCATE"):
		p.failAt(p.peek(), "there is no TRUNCATE; write DELETE FROM")
	default:
		p.expected("SELECT, INSERT, UPDATE, DELETE, MERGE, CREATE, COPY, BEGIN or EXPLAIN")
	}
	return Command
}

// withClause stops at the first keyword of a statement that follows a bracket,
// which no name of a subquery does.
func (p *parser) withClause() Text {
	start := p.next
	for p.peek().kind != end {
		p.until("INSERT", "DELETE", "UPDATE", "MERGE", "SELECT", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT")
		if p.peek().kind == end {
			// The query stands in brackets, or is faulty, which DuckDB will say.
			p.next = start + slices.IndexFunc(p.tokens[start:], func(t token) bool { return t.is("(") })
			p.next = max(p.next, start)
			return nil
		}
		if p.tokens[p.next-1].is(")") {
			break
		}
		p.next++
	}
	return p.text(p.tokens[start:p.next])
}
