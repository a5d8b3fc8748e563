package lake

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

var storeAs = flag.String("store-as", "", "write the archives of the tests that run into new subfolders of this name in testdata/stored")

// Archives are golden tables, in testdata/stored/FOLDER/EDITION/KIND.zip. The tests that use them
// are one folder below the repository's root.
type Archives struct {
	Folder string
	// Kinds are names in Kinds or BothKinds.
	Kinds []string
	// Write runs only with -store-as. It makes a table, and then calls pack with any files to keep beside it.
	Write func(l *Lake, pack func(beside fstest.MapFS))
}

// Each runs a test on the table of each archive, of every edition.
func (a Archives) Each(t *testing.T, test func(l *Lake, beside fs.FS)) {
	t.Parallel()
	folder := filepath.Join("../testdata/stored", a.Folder)
	for _, name := range a.Kinds {
		kind, isPlain := Kinds[name]
		if !isPlain {
			kind = BothKinds[name]
		}
		if *storeAs != "" {
			l := New(t, kind)
			a.Write(l, func(beside fstest.MapFS) { l.pack(beside, filepath.Join(folder, *storeAs, name+".zip")) })
		}
		paths, _ := filepath.Glob(filepath.Join(folder, "*", name+".zip"))
		if len(paths) == 0 {
			t.Errorf("%s has no archive of %s", folder, name)
		}
		for _, path := range paths {
			t.Run(filepath.Base(filepath.Dir(path))+"/"+name, func(t *testing.T) {
				l := New(t, kind)
				archive, err := zip.OpenReader(path)
				l.Check(err)
				defer archive.Close()
				l.unpack(archive)
				test(l, archive)
			})
		}
	}
}

// pack writes an archive of all that is in /lake, and of other files. It replaces none.
func (l *Lake) pack(files fstest.MapFS, path string) {
	if files == nil {
		files = fstest.MapFS{}
	}
	for _, location := range l.Store.Locations() {
		if !strings.HasPrefix(location, "/lake/") {
			continue
		}
		data, err := l.Store.ReadAll(l.Context(), location)
		l.Check(err)
		if strings.Contains(location, "/claims/") {
			data = l.withoutMachine(data)
		}
		files[location[1:]] = &fstest.MapFile{Data: data}
	}
	l.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	l.Check(err)
	archive := zip.NewWriter(out)
	l.Check(archive.AddFS(files))
	l.Check(archive.Close())
	l.Check(out.Close())
}

// withoutMachine takes the name of the host out of a stream's claim.
func (l *Lake) withoutMachine(claim []byte) []byte {
	var fields map[string]any
	l.Check(envelope.Open("stream-claim", claim, &fields))
	fields["host"] = "host"
	claim, err := envelope.Seal("stream-claim", fields)
	l.Check(err)
	return claim
}

func (l *Lake) unpack(archive fs.FS) {
	l.Check(fs.WalkDir(archive, "lake", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(archive, name)
		return errors.Join(err, l.Store.Put(l.Context(), "/"+name, data))
	}))
}

// RaisePayload commits an application's token again, with the version that a later release might give its payload.
func (l *Lake) RaisePayload(of *lakeweir.Table, app string) {
	l.Helper()
	opened, err := (*table.Handle)(of).Latest(l.Context())
	l.Check(err)
	position, err := opened.Snapshot.Position(l.Context(), app)
	l.Check(err)
	position.Payload = bytes.Replace(position.Payload, []byte(`"version":1`), []byte(`"version":99`), 1)
	request := commit.Request{ID: uuid.NewString(), Operation: format.Append, Base: opened.Snapshot.Ref()}
	_, err = commit.Run(l.Context(), opened, request, func(context.Context, commit.Attempt) (*format.Change, error) {
		return &format.Change{Tokens: []format.Token{position.Token}}, nil
	})
	l.Check(err)
}
