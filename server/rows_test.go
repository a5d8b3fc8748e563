package server

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
)

const (
	postEvents = "POST /v1/tables/t/events"
	postRows   = "POST /v1/tables/t/rows"
)

// remake gives the client another table t, in the same format.
func (c *client) remake(definition string) {
	c.Helper()
	c.root = c.TempDir()
	c.restart()
	_, format, _ := strings.Cut(c.Name(), "/")
	c.want(http.StatusCreated, "", "PUT /v1/tables/t", `{"format": "`+format+`", `+definition+`}`)
}

// commit sends events as one transaction.
func (c *client) commit(status int, phrase string, lsn int, events ...string) {
	c.Helper()
	c.want(status, phrase, postEvents, strings.Join(append(events, fmt.Sprintf(`{"op": "commit", "lsn": %d}`, lsn)), "\n"))
}

const people = `"schema": "id long, name string, email string", "key": "id"`

func TestPatchChangesOnlyWhatItNames(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.remake(people)
		c.commit(200, "", 1, `{"op": "upsert", "row": {"id": 1, "name": "a", "email": "a@x"}}`, `{"op": "upsert", "row": {"id": 2, "email": "b@x"}}`)
		c.want(200, "", "POST /v1/tables/t/flush", "")
		c.commit(200, "", 2, `{"op": "patch", "row": {"id": 1, "name": "A"}}`, `{"op": "patch", "row": {"id": 2, "email": null, "name": "B"}}`,
			`{"op": "patch", "row": {"id": 3, "email": "c@x"}}`, `{"op": "delete", "key": {"id": 9}}`, `{"op": "patch", "row": {"id": 3, "name": "C"}}`)
		c.wantRows("", `{"id":1,"name":"A","email":"a@x"}`, `{"id":2,"name":"B","email":null}`, `{"id":3,"name":"C","email":"c@x"}`)
		c.commit(200, "", 3, `{"op": "upsert", "row": {"id": 1, "name": "whole"}}`)
		c.wantRows("where=id=1", `{"id":1,"name":"whole","email":null}`)
		c.commit(400, `\"id\": it is missing`, 4, `{"op": "patch", "row": {"name": "x"}}`)

		c.remake(`"schema": "id long, v string"`)
		c.commit(400, "has no key", 1, `{"op": "patch", "row": {"id": 1}}`)
	})
}

func TestRowsThatLackAColumnAreRefusedUntilThereIsAChoice(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.remake(people)
		c.want(200, "", postRows, "id,name,email\n1,a,a@x\n2,b,b@x\n")
		for _, body := range []string{"id,name\n1,A\n", `{"id": 1, "name": "A"}`} {
			c.want(400, "the parameter missing_columns=keep", postRows, body)
		}
		c.want(400, "keep or null", postRows+"?missing_columns=drop", "id,name\n1,A\n")
		c.want(200, "", postRows+"?missing_columns=keep", "id,name\n1,A\n")
		c.want(200, "", postRows+"?missing_columns=null", "id,name\n2,B\n")
		c.wantRows("", `{"id":1,"name":"A","email":"a@x"}`, `{"id":2,"name":"B","email":null}`)

		c.remake(people + `, "missing_columns": "keep"`)
		c.want(200, "", postRows, "id,name,email\n1,a,a@x\n2,b,b@x\n")
		c.want(200, "", postRows, `{"id": 1, "name": "A"}`+"\n"+`{"id": 2, "email": null}`)
		c.want(400, `\"id\": it is missing`, postRows, `{"id": 1, "name": "x"}`+"\n"+`{"name": "y"}`)
		c.wantRows("", `{"id":1,"name":"A","email":"a@x"}`, `{"id":2,"name":"b","email":null}`)
	})
}

func TestEventsObeyTheOrderColumn(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.remake(`"schema": "id long, v string, at long", "key": "id", "order_column": "at"`)
		c.commit(200, "", 1, `{"op": "upsert", "row": {"id": 1, "v": "new", "at": 5}}`, `{"op": "upsert", "row": {"id": 2, "at": 5}}`)
		c.commit(200, "", 2, `{"op": "patch", "row": {"id": 1, "v": "old", "at": 4}}`,
			`{"op": "delete", "key": {"id": 1, "at": 4}}`, `{"op": "delete", "key": {"id": 2, "at": 5}}`)
		c.commit(400, `\"at\": it is missing`, 3, `{"op": "delete", "key": {"id": 1}}`)
		c.wantRows("", `{"id":1,"v":"new","at":5}`)
	})
}

func TestErrorsNameWhatAClientCanDo(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		const totals = "id,v\n1,a\n2,b\nTotal,\n"
		for body, phrase := range map[string]string{
			"id,v,w\n1,a,b\n":               "the table's property lakeweir.evolve=true",
			`{"id": 1, "v": "a", "w": "b"}`: "the table's property lakeweir.evolve=true",
			"id,v\nx,a\n":                   "the body",
			totals:                          "the parameter skip_footer",
		} {
			text := strings.ReplaceAll(c.do(postRows, body).Body.String(), "--retype-column on the command line", "")
			if !strings.Contains(text, phrase) || strings.Contains(text, "--") || strings.Contains(text, "standard input") {
				c.Errorf("%q: got %s, want %s", body, text, phrase)
			}
		}
		c.want(200, "", postRows+"?skip_footer=1", totals)
		c.want(200, "", postRows+"?no_header&delimiter=%7C", "3|c\n")
		c.want(400, "cannot be", postRows+"?skip_footer=x", totals)
		c.wantRows("", `{"id":1,"v":"a"}`, `{"id":2,"v":"b"}`, `{"id":3,"v":"c"}`)
	})
}

func TestTableThatEvolvesTakesNewColumns(t *testing.T) {
	const evolving = `"schema": "id int", "key": "id", "evolve": true, "missing_columns": "null"`
	rows := []string{`{"id": 1, "price": 10, "refund": null}`, `{"id": 2, "price": 19.99, "at": {"x": 1}}`, `{"id": 3, "refund": 2.5, "at": {"y": true}}`}
	want := []string{
		`{"id":1,"price":10.0,"at":null,"refund":null}`, `{"id":2,"price":19.99,"at":{"x":1,"y":null},"refund":null}`,
		`{"id":3,"price":null,"at":{"x":null,"y":true},"refund":2.5}`,
	}
	eachFormat(t, Options{}, func(c *client) {
		c.remake(evolving)
		for _, row := range rows {
			c.want(200, "", postRows, row)
		}
		c.want(400, "12x", postRows, "id,price\n4,12x\n")
		c.want(400, "3000000000", postRows, "id\n3000000000\n")
		c.wantRows("", want...)

		c.remake(evolving)
		var events []string
		for _, row := range rows {
			events = append(events, `{"op": "upsert", "row": `+row+`}`)
		}
		c.commit(200, "", 1, events...)
		c.commit(400, "no such field", 2, `{"op": "delete", "key": {"id": 1, "why": "x"}}`)
		c.restart()
		c.wantRows("", want...)
	})
}

func TestGuessedColumnWidensMoreThanOnce(t *testing.T) {
	rows := []string{
		`{"id": 1, "z": 1, "at": {"x": 1, "y": 1}}`, `{"id": 2, "z": 1.5, "at": {"x": 1.5, "y": 2}}`, `{"id": 3, "z": "007", "at": {"x": 2, "y": 2.5}}`,
	}
	eachFormat(t, Options{}, func(c *client) {
		for _, asEvents := range []bool{false, true} {
			c.remake(`"schema": "id int", "key": "id", "evolve": true`)
			for i, row := range rows {
				if asEvents {
					c.commit(200, "", i+1, `{"op": "upsert", "row": `+row+`}`)
				} else {
					c.want(200, "", postRows, row)
				}
			}
			c.wantRows("", `{"id":1,"z":"1.0","at":{"x":1.0,"y":1.0}}`, `{"id":2,"z":"1.5","at":{"x":1.5,"y":2.0}}`,
				`{"id":3,"z":"007","at":{"x":2.0,"y":2.5}}`)
		}
	})
}

func TestFirstDefinitionStillAgreesWithATableThatHasEvolved(t *testing.T) {
	const put, first = "PUT /v1/tables/t", `"schema": "id int, at struct<x int>", "evolve": true`
	eachFormat(t, Options{}, func(c *client) {
		c.remake(first)
		c.want(200, "", postRows, `{"id": 1, "at": {"x": 1, "y": 2}, "more": true}`)
		c.want(200, `"created":false`, put, "{"+first+"}")
		c.want(409, "its schema", put, `{"schema": "id long, at struct<x int>"}`)
		c.want(409, "its schema", put, `{"schema": "id int, at struct<x int>, other int"}`)
		c.want(409, "its key", put, "{"+first+`, "key": "id"}`)
	})
}

func TestRowsMeetTheColumnsAsAnotherProcessHasLeftThem(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.remake(`"schema": "id long, a string, b string, zip long", "key": "id"`)
		table, err := lakeweir.Open(filepath.Join(c.root, "t"), lakeweir.Options{})
		c.check(err)
		c.commit(http.StatusOK, "", 1, `{"op": "upsert", "row": {"id": 0}}`)
		for i, alterations := range [][]lakeweir.Alteration{
			{{RetypeColumns: []string{"zip string"}}},
			{{DropColumns: []string{"zip"}}, {AddColumns: []string{"zip string"}}},
			{{RenameColumns: map[string]string{"a": "x"}}, {RenameColumns: map[string]string{"b": "a"}}, {RenameColumns: map[string]string{"x": "b"}}},
		} {
			c.want(http.StatusOK, "", "POST /v1/tables/t/flush", "")
			for _, alteration := range alterations {
				_, err := table.Alter(c.Context(), alteration)
				c.check(err)
			}
			row := fmt.Sprintf(`{"id":%d,"a":"A","b":"B","zip":"007"}`, i+1)
			c.commit(http.StatusOK, "", i+2, `{"op": "upsert", "row": `+row+`}`)
			c.wantRows(fmt.Sprint("columns=id,a,b,zip&where=id=", i+1), row)
		}

		c.remake(`"schema": "id long, zip long"`)
		c.want(http.StatusOK, "", postRows, "id,zip\n1,7\n")
		table, err = lakeweir.Open(filepath.Join(c.root, "t"), lakeweir.Options{})
		c.check(err)
		_, err = table.Alter(c.Context(), lakeweir.Alteration{RetypeColumns: []string{"zip string"}})
		c.check(err)
		c.want(http.StatusOK, "", postRows, "id,zip\n2,007\n")
		c.wantRows("", `{"id":1,"zip":"7"}`, `{"id":2,"zip":"007"}`)
	})
}
