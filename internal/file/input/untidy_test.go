package input_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/input"
)

func TestEncodingsAreNeverGuessed(t *testing.T) {
	const czech = "name\nDvo\xf8\xe1k\n"
	run(t, []example{
		{name: "unnamed", text: czech, fails: `row 1 (line 2), column "name": in "Dvo\xf8\xe1k" the text is not valid UTF-8; name the file's encoding with --encoding`},
		{name: "named", text: czech, request: with(input.Options{Encoding: "windows-1250"}), rows: rows(`"Dvořák"`)},
		{name: "in the header", text: "Gr\xf6\xdfe\n1\n", fails: `in "Gr\xf6\xdfe" the text is not valid UTF-8`},
		{name: "in JSON", text: "{\"a\":\"Zo\xeb\"}", fails: "--encoding"},
		{name: "UTF-16 without a mark", text: inUTF16("a,b\n1,2\n", false), request: with(input.Options{Format: "csv"}), fails: "--encoding, such as utf-16le"},
		{name: "UTF-16 by name", text: inUTF16("a,b\n1,2\n", false), request: with(input.Options{Encoding: "utf-16le"}), rows: rows("1|2")},
		{name: "UTF-32", text: "\xff\xfe\x00\x00a\x00\x00\x00\n\x00\x00\x001\x00\x00\x00\n\x00\x00\x00", rows: rows("1")},
		{name: "a replacement character", text: inUTF16("\uFEFFa\nx\uFFFD\n", false), rows: rows("\"x\uFFFD\"")},
		{name: "half a pair", text: inUTF16("\uFEFFa\nx", false) + "\x3d\xd8\n\x00", fails: "row 1 (line 2)"},
		{name: "not in the charset", text: "a\nx\x81\n", request: with(input.Options{Encoding: "shift_jis"}), fails: "row 1 (line 2)"},
	})
}

func footer(lines int) request { return with(input.Options{SkipFooter: &lines}) }

func TestFootersAreAskedAbout(t *testing.T) {
	const sales = "shop,n\nx,1\ny,2\n"
	data := rows(`"x"|1`, `"y"|2`)
	run(t, []example{
		{name: "totals", text: sales + "Total,3\n", fails: `"Total,3", below the rows, looks like totals or a note; pass --skip-footer 1`},
		{name: "with rejects", text: sales + "Total,3\n", request: request{rejects: true, target: "shop string, n int"}, fails: "--skip-footer 1"},
		{name: "skipped", text: sales + "Total,3\r\n\r\n,\r\n", request: footer(1), rows: data},
		{name: "a company", text: sales + "Total,3\n", request: footer(0), rows: append(data, `"Total"|3`)},
		{name: "a company alone", text: "shop,n\nTotal,3\n", rows: rows(`"Total"|3`)},
		{name: "a film", text: sales + "Total Recall,4\n", rows: append(data, `"Total Recall"|4`)},
		{name: "a word", text: "word,meaning\nadd,join\nsum,whole\n", rows: rows(`"add"|"join"`, `"sum"|"whole"`)},
		{name: "a label under numbers", text: "id,n\n1,1\n2,2\nTotal sales,3\n", fails: "--skip-footer 1"},
		{name: "totals and a source", text: sales + "Summe:,3\n\nSource: us\n", fails: "--skip-footer 3"},
		{name: "both skipped", text: sales + "Summe:,3\n\n\"Source: us\n", request: footer(3), rows: data},
		{name: "blank lines count", text: sales + "Summe:,3\n\nSource: us\n", request: footer(2), fails: "--skip-footer 3"},
		{name: "a padded note", text: sales + "Source: our shops,\n", fails: "--skip-footer 1"},
		{name: "sums without a label", text: "shop,n,m\nx,10,1.5\ny,22,2.5\n,32,4\n", fails: `",32,4", below the rows`},
		{name: "sums above a note", text: "shop;n\nx;1,5\ny;2,25\n;3,75\n\nSource: us\n", fails: "--skip-footer 3"},
		{name: "sums of many rows", text: "shop,n\n" + strings.Repeat("x,7\n", 500) + ",3500\n", fails: "--skip-footer 1"},
		{name: "no sum", text: sales + ",30\n", rows: append(data, "null|30")},
		{name: "a sum by chance", text: sales + ",3\n", rows: append(data, "null|3")},
		{name: "pandas' margins", text: sales + "All,3\n", fails: "--skip-footer 1"},
		{name: "a longer label", text: sales + "Total (2 shops),3\n", fails: "--skip-footer 1"},
		{name: "subtotals", text: sales + "East Total,3\nz,4\n", fails: `"East Total,3" looks like the totals of the rows above it`},
		{name: "subtotals of many rows", text: "shop,n\n" + strings.Repeat("x,7\n", 500) + "East Total,3500\nz,4\n", fails: `"East Total,3500" looks like the totals`},
		{name: "subtotals above a footer", text: sales + "Subtotal,3\nz,4\nTotal,7\n", request: footer(1), fails: "--skip-footer 0"},
		{name: "subtotals kept", text: sales + "Subtotal,3\nz,4\n", request: footer(0), rows: append(data, `"Subtotal"|3`, `"z"|4`)},
		{name: "a company among others", text: sales + "Total,9\nz,4\n", rows: append(data, `"Total"|9`, `"z"|4`)},
		{name: "totals first", text: "shop,n\nTotal,3\nx,1\ny,2\n", fails: "--skip-after-header 1"},
		{name: "totals first, skipped", text: "shop,n\nTotal,3\nx,1\ny,2\n", request: with(input.Options{SkipAfterHeader: new(1)}), rows: data},
		{name: "a count of rows", text: "id\n1\n2\n(2 rows)\n", fails: "--skip-footer 1"},
		{name: "a count skipped", text: "id\n1\n2\n(2 rows)\n", request: footer(1), rows: rows("1", "2")},
		{name: "a row with nulls", text: sales + "New York,\n", rows: append(data, `"New York"|null`)},
		{name: "in a workbook", text: workbook([]any{"id", "n"}, []any{1, 1}, nil, []any{"As of May"}), fails: "--skip-footer 1"},
		{name: "skipped in a workbook", text: workbook([]any{"id", "n"}, []any{1, 1}, nil, []any{"As of May"}), request: footer(1), rows: rows("1|1")},
	})
}

func TestTheFooterOfALargeFile(t *testing.T) {
	const count = 2000
	text := "id,pad\n" + strings.Repeat("1,"+strings.Repeat("x", 600)+"\n", count) + "Total,2000\n\n\n"
	for name, content := range map[string]string{"plain": text, "compressed": gzipped(text)} {
		path := write(t, t.TempDir(), name, content)
		for _, skip := range []*int{nil, new(1)} {
			o := input.Options{ChunkBytes: (len(text) - 9) / 8, Threads: 2, SkipFooter: skip}
			whole, wholeErr := with(o).read(store.Local(), path)
			in := must(input.Open(t.Context(), store.Local(), []string{path}, o))
			var parts result
			var partsErr error
			if skip == nil && name == "plain" {
				_, partsErr = in.Divide(t.Context(), 1<<18)
			} else {
				parts, _, partsErr = readParts(t, in, 1<<18)
			}
			must(0, in.Close())
			if skip == nil {
				example{fails: "--skip-footer 1"}.check(t, nil, wholeErr)
				example{fails: "--skip-footer 1"}.check(t, nil, partsErr)
			} else if err := errors.Join(wholeErr, partsErr); err != nil || len(whole.rows) != count || len(parts.rows) != count || whole.surveyed {
				t.Errorf("%s: %d rows, and %d in parts: %v", name, len(whole.rows), len(parts.rows), err)
			}
		}
	}
}

func TestUnitsAreAskedAbout(t *testing.T) {
	const weights = "name,weight\ntext,kg\na,1\nb,2\n"
	skip := func(lines int) request { return with(input.Options{SkipAfterHeader: &lines}) }
	data := rows(`"a"|1`, `"b"|2`)
	run(t, []example{
		{name: "units", text: weights, fails: `"text,kg", below the header, looks like units and not like the rows after it; pass --skip-after-header 1`},
		{name: "into text", text: weights, request: request{target: "name string, weight string", rejects: true}, fails: "--skip-after-header 1"},
		{name: "as a bad row", text: weights, request: request{target: "name string, weight int", rejects: true}, rows: data},
		{name: "skipped", text: weights, request: skip(1), rows: data},
		{name: "kept", text: weights, request: skip(0), rows: rows(`"text"|"kg"`, `"a"|"1"`, `"b"|"2"`)},
		{name: "two rows", text: "day,wind\nUTC,knots\n,mean\n2024-01-01,1\n", fails: "--skip-after-header 2"},
		{name: "below a title", text: "Weights\n" + weights, request: skip(1), rows: data},
		{name: "dashes", text: "name,weight\n----,------\na,1\nb,2\n", fails: "--skip-after-header 1"},
		{name: "dashes for nothing", text: "a,b,c\n-,-,-\nx,y,z\n", rows: rows(`"-"|"-"|"-"`, `"x"|"y"|"z"`)},
		{name: "one code", text: "name,code\na,X1\nb,2\n", rows: rows(`"a"|"X1"`, `"b"|"2"`)},
		{name: "nulls", text: "name,n,m\n,NA,NA\nb,2,3\n", rows: rows("null|null|null", `"b"|2|3`)},
	})
}

func TestHeadersAreFound(t *testing.T) {
	const years = `Country string, Code string, "1960" long, "1961" long`
	run(t, []example{
		{name: "years below a title", text: "Population\nCountry,Code,1960,1961\nAland,ALA,54211,55438\n", schema: years, rows: rows(`"Aland"|"ALA"|54211|55438`)},
		{
			name: "as the World Bank writes", schema: years, rows: rows(`"Aland"|"ALA"|54211|55438`),
			text: "\uFEFF\"Data Source\",\"Indicators\",\r\n\r\n\"Last Updated Date\",\"2024-06-28\",\r\n\r\n" +
				"\"Country\",\"Code\",\"1960\",\"1961\",\r\n\"Aland\",\"ALA\",\"54211\",\"55438\",\r\n",
		},
		{name: "falling years", text: "land,2024,2023\nx,1,2\n", rows: rows(`"x"|1|2`)},
		{name: "days below a title", text: "Cases\nland,2024-01-01,2024-01-02\nx,1,2\n", rows: rows(`"x"|1|2`)},
		{name: "years as data", text: "Ann,1990,2020\nBob,1985,2015\n", rows: rows(`"Ann"|1990|2020`, `"Bob"|1985|2015`)},
		{name: "row names", text: ",name,city\n\na,Ann,Oslo\n", schema: "column_1 string, name string, city string", rows: rows(`"a"|"Ann"|"Oslo"`)},
		{name: "a header twice", text: "s,n\na,1\ns,n\nb,2\n", fails: "as if the header were repeated"},
		{name: "one year", text: "land,2023\nx,54211\n", fails: "pass --header or --no-header"},
		{name: "positions", text: "0,1,2\n0.5,0.25,1.5\n", fails: "pass --header or --no-header"},
		{name: "a comment", text: "# Station 12, daily means\nday,temp\n2024-03-01,1.5\n", schema: "day date, temp double", rows: rows("2024-03-01|1.5")},
		{name: "a comment above text", text: "# Staff, all sites\nname,city\nAnn,Oslo\n", schema: "name string, city string", rows: rows(`"Ann"|"Oslo"`)},
		{name: "a comment above data", text: "# made today\n1,2\n3,4\n", rows: rows("1|2", "3|4")},
		{name: "a header as a comment", text: "# id,name\n1,Ann\n", schema: `"# id" long, name string`, rows: rows(`1|"Ann"`)},
		{name: "the last of the comments", text: "# Staff\n# name,city\nAnn,Oslo\n", rows: rows(`"Ann"|"Oslo"`)},
		{name: "a column called #", text: "#,name\n#1,Ann\n2,Bob\n", schema: `"#" string, name string`, rows: rows(`"#1"|"Ann"`, `"2"|"Bob"`)},
		{name: "colours", text: "#fff,1\n#000,2\nred,3\n", rows: rows(`"#fff"|1`, `"#000"|2`, `"red"|3`)},
		{name: "a row or a header", text: "alice,bob\n", request: into("a string, b string"), fails: `"alice,bob", names no column of the table; pass --no-header`},
		{name: "a row", text: "alice,bob\n", request: request{Options: input.Options{Header: new(false)}, target: "a string, b string"}, rows: rows(`"alice"|"bob"`)},
		{name: "a code fence", text: "```csv\na,b\n1,2\n```\n", fails: "Markdown code fence"},
	})
}

func TestDoubtfulTypesAreAskedAbout(t *testing.T) {
	const tags = "id,tags\n1,5\n2,\"3,7\"\n3,8\n4,9\n"
	typed := func(column string) request { return with(input.Options{ColumnTypes: []string{column}}) }
	run(t, []example{
		{name: "a list or a number", text: tags, fails: `"3,7", which may be numbers or lists; pass --decimal , to read numbers, or --column-type 'tags string'`},
		{name: "a number", text: tags, request: with(input.Options{Decimal: ","}), rows: rows("1|5.0", "2|3.7", "3|8.0", "4|9.0")},
		{name: "a list", text: tags, request: typed("tags string"), rows: rows(`1|"5"`, `2|"3,7"`, `3|"8"`, `4|"9"`)},
		{name: "no list has 05", text: "a,b\n\"3,7\",\"1,05\"\n", rows: rows("3.7|1.05")},
		{name: "money", text: "n\n$5.00\n-$7\n", fails: `with a currency or unit, such as "$5.00"`},
		{name: "weights", text: "n\n5 kg\n7\n", fails: "--column-type 'n string'"},
		{name: "money as text", text: "n\n$5.00\n", request: typed("N string"), rows: rows(`"$5.00"`)},
		{name: "money in a table", text: "n\n$5.00\n", request: into("n string"), rows: rows(`"$5.00"`)},
		{name: "money among words", text: "n\n$5\nfree\n", rows: rows(`"$5"`, `"free"`)},
		{name: "a failed formula", text: "id,n\n1,5\n2,#DIV/0!\n", fails: `error "#DIV/0!" among values that are not text; correct it, or pass --null '#DIV/0!'`},
		{name: "a failed formula as null", text: "id,n\n1,5\n2,#DIV/0!\n", request: with(input.Options{Nulls: []string{"#DIV/0!"}}), rows: rows("1|5", "2|null")},
		{name: "an empty workbook", text: "", request: with(input.Options{Format: "xlsx"}), fails: "an empty file"},
		{name: "brackets", text: "n\n3\n(2)\n", fails: `such as "(2)", which may be numbers or codes; pass --column-type 'n long'`},
		{name: "brackets as a sign", text: "n\n3\n(2)\n", request: typed("n long"), rows: rows("3", "-2")},
		{name: "counts of days", text: "order_date,n\n45322,45322\n", fails: "--column-type 'order_date long'"},
		{name: "counts as numbers", text: "order_date,n\n45322,45322\n", request: typed("order_date long"), rows: rows("45322|45322")},
		{name: "no such column", text: "n\n1\n", request: typed("m int"), fails: `--column-type names "m"`},
		{name: "not the table's type", text: "n\n1\n", request: request{Options: typed("n string").Options, target: "n int"}, fails: "the table has it as int"},
	})
}

func TestAFirstRowOfTextThatResemblesTheOthersIsAskedAbout(t *testing.T) {
	for text, asked := range map[string]bool{
		"ann@x.org,Lee\nbo@y.org,Fox\n":   true,
		"A-17,nut\nA-9,bolt\n":            true,
		"Ann,Oslo\nBo,Oslo\nCy,Oslo\n":    true,
		"Ann,NA\nBo,5\n":                  true,
		"line1,city\nHigh St 5,Oslo\n":    false,
		"name,value\nname,Ann\nage,old\n": false,
	} {
		for _, header := range []*bool{nil, new(false)} {
			path := write(t, t.TempDir(), "a.csv", text)
			in := must(input.Open(t.Context(), store.Local(), []string{path}, input.Options{Header: header}))
			_, err := in.SchemaFor(nil)
			if (err != nil) != (asked && header == nil) || err != nil && !strings.Contains(err.Error(), "--header or --no-header") {
				t.Errorf("%q, with --no-header %t: %v", text, header != nil, err)
			}
			must(0, in.Close())
		}
	}
}

func TestAHeaderOverTextIsNoRowWhenItRecurs(t *testing.T) {
	const names = "name,city\nAnn,Oslo\n"
	run(t, []example{
		{name: "joined", text: names + "name,city\nBo,Rome\n", fails: "row 2 (line 3): the row repeats the header"},
		{name: "joined with marks", text: "\uFEFF" + names + "\uFEFFname,city\nBo,Rome\n", fails: "--rejects"},
		{name: "set aside", text: names + "name,city\nBo,Rome\n", request: request{rejects: true}, rows: rows(`"Ann"|"Oslo"`, `"Bo"|"Rome"`)},
		{name: "one column", text: "word\nadd\nword\n", rows: rows(`"add"`, `"word"`)},
	})
}

func TestAFileThatQuotesEveryCellHasNulls(t *testing.T) {
	const header, cells = "\"id\",\"note\"\n", "\"1\",\"a\"\n\"2\",\"\"\n\"3\",\"NA\"\n"
	kept := rows(`1|"a"`, `2|""`, `3|"NA"`)
	run(t, []example{
		{name: "all quoted", text: header + cells, rows: rows(`1|"a"`, "2|null", `3|"NA"`)},
		{name: "a null by name", text: header + cells, request: with(input.Options{Nulls: []string{"NA"}}), rows: rows(`1|"a"`, `2|""`, "3|null")},
		{name: "as PostgreSQL forces quotes", text: "id,note\n" + cells, rows: kept},
		{name: "beside a bare null", text: header + cells + "\"4\",\n", rows: append(kept, "4|null")},
		{name: "around a bad row", text: header + "\"x\",\"\"\n" + cells, request: request{target: "id long, note string", rejects: true}, rows: rows(`1|"a"`, "2|null", `3|"NA"`)},
		{name: "text alone", text: header + "\"x\",\"\"\n", rows: rows(`"x"|""`)},
	})
}

func TestDatesInJSONSettleTheirOrder(t *testing.T) {
	const days = `[{"d":"01/02/2024"},{"d":"31/01/2024"}]`
	run(t, []example{
		{name: "into dates", text: days, request: into("d date"), rows: rows("2024-02-01", "2024-01-31")},
		{name: "undeclared", text: days, rows: rows(`"01/02/2024"`, `"31/01/2024"`)},
		{name: "unsettled", text: `{"d":"01/02/2024"}`, request: into("d date"), fails: "--date-order"},
	})
}
