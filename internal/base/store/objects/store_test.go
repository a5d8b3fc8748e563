package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
)

// fake is a bucket in memory with pages of two, whose requests first ask trouble.
type fake struct {
	mu      sync.Mutex
	objects map[string][]byte
	// uploads holds the parts of each key that is being uploaded.
	uploads map[string]map[string][]byte
	trouble func(request string) error
	// cutAfter breaks each ranged read off after so many bytes.
	cutAfter int64
	// careless ignores the condition of a write.
	careless bool
}

func newFake() (*fake, store.Store) { return newFakeWithin(budget.New(1<<30, "")) }

func newFakeWithin(b *budget.Budget) (*fake, store.Store) {
	f := &fake{objects: map[string][]byte{}, uploads: map[string]map[string][]byte{}, trouble: func(string) error { return nil }}
	return f, storeOf(b, func(context.Context, Target) (Bucket, error) { return Doubt(f), nil })
}

func storeOf(b *budget.Budget, open Opener) store.Store {
	return store.NewRouter(store.Settings{Budget: b}, Cloud(store.S3, open))
}

func (f *fake) serve(request string, apply func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.trouble(request); err != nil {
		return err
	}
	return apply()
}

func (f *fake) describe(key string) Object {
	return Object{key, int64(len(f.objects[key])), time.Now(), fmt.Sprintf("%p", f.objects[key])}
}

func (f *fake) find(key string) (found Object, body []byte, err error) {
	err = f.serve("get", func() error {
		if found, body = f.describe(key), f.objects[key]; body == nil {
			return &Refusal{Status: 404}
		}
		return nil
	})
	return found, body, err
}

func (f *fake) Head(_ context.Context, key string) (Object, error) {
	found, _, err := f.find(key)
	return found, err
}

func (f *fake) Get(_ context.Context, key string, part *Range) (io.ReadCloser, error) {
	found, body, err := f.find(key)
	switch {
	case err != nil || part == nil:
		return io.NopCloser(bytes.NewReader(body)), err
	case part.Version != found.Version:
		return nil, &Refusal{Status: 412}
	case f.cutAfter > 0 && f.cutAfter < part.Length:
		return io.NopCloser(io.MultiReader(bytes.NewReader(body[part.Offset:][:f.cutAfter]), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
	}
	return io.NopCloser(bytes.NewReader(body[part.Offset:][:part.Length])), nil
}

func (f *fake) List(_ context.Context, query Query) (page []Object, next string, err error) {
	err = f.serve("list", func() error {
		for _, key := range slices.Sorted(maps.Keys(f.objects)) {
			name, below := strings.CutPrefix(key, query.Prefix)
			if below && key > query.Token && next == "" && (query.Recursive || !strings.Contains(name, "/")) {
				if page = append(page, f.describe(key)); len(page) == 2 {
					next = key
				}
			}
		}
		return nil
	})
	return page, next, err
}

func (f *fake) Put(_ context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	whole, err := io.ReadAll(body)
	return errors.Join(err, f.serve("put", func() error {
		if ifAbsent && !f.careless && f.objects[key] != nil {
			return &Refusal{Status: 412}
		}
		f.objects[key] = whole
		return nil
	}))
}

func (f *fake) Delete(_ context.Context, key string) error {
	return f.serve("delete", func() error { delete(f.objects, key); return nil })
}

func (f *fake) Begin(_ context.Context, key string) (string, error) {
	return key, f.serve("upload", func() error { f.uploads[key] = map[string][]byte{}; return nil })
}

func (f *fake) Ordered() bool { return false }

func (f *fake) Send(_ context.Context, u Upload, part Part) (string, error) {
	body, err := io.ReadAll(part.Body)
	receipt := fmt.Sprint(part.Number)
	return receipt, errors.Join(err, f.serve("send", func() error { f.uploads[u.ID][receipt] = body; return nil }))
}

func (f *fake) Complete(_ context.Context, u Upload, receipts []string) error {
	return f.serve("complete", func() error {
		if f.uploads[u.ID] == nil {
			return &Refusal{Status: 404}
		}
		for _, receipt := range receipts {
			f.objects[u.Key] = append(f.objects[u.Key], f.uploads[u.ID][receipt]...)
		}
		delete(f.uploads, u.ID)
		return f.trouble("reply to complete")
	})
}

func (f *fake) Abort(_ context.Context, u Upload) error {
	return f.serve("abort", func() error { delete(f.uploads, u.ID); return nil })
}

func (f *fake) Uploads(context.Context, string) ([]Upload, error) { return nil, nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheContractHoldsThoughEachKindOfRequestFailsOnce(t *testing.T) {
	f, s := newFake()
	seen := map[string]bool{"abort": true}
	f.trouble = func(request string) error {
		if seen[request] {
			return nil
		}
		seen[request] = true
		return &Refusal{Status: 503}
	}
	storetest.Run(t, s, "s3://lake/t")
	if len(f.uploads) != 0 || blocksInUse.Load() != 0 {
		t.Errorf("%d uploads and %d blocks are left", len(f.uploads), blocksInUse.Load())
	}
}

func TestAFailedUploadIsReportedAndLeavesNothing(t *testing.T) {
	for _, failing := range []string{"upload", "send", "complete"} {
		f, s := newFake()
		f.trouble = func(request string) error {
			if request == failing {
				return &Refusal{Status: 403}
			}
			return nil
		}
		w, err := s.Create(t.Context(), "s3://lake/file")
		must(t, err)
		_, _ = w.Write(make([]byte, 2*firstPartBytes+1))
		if err := w.Close(); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("when %s fails, Close gives %v", failing, err)
		}
		w.Abort()
		if len(f.objects) != 0 || len(f.uploads) != 0 || blocksInUse.Load() != 0 {
			t.Errorf("when %s fails, %d objects, %d uploads and %d blocks are left", failing, len(f.objects), len(f.uploads), blocksInUse.Load())
		}
	}
}

func TestManyOpenFilesShareBoundedMemory(t *testing.T) {
	spill := t.TempDir()
	memory := budget.New(64<<20, spill)
	f, s := newFakeWithin(memory)
	writers, bodies := make([]store.Writer, 200), make([][]byte, 200)
	for round := range 3 {
		for i := range writers {
			var err error
			if round == 0 {
				writers[i], err = s.Create(t.Context(), fmt.Sprint("s3://lake/", i))
				must(t, err)
			}
			piece := bytes.Repeat([]byte{byte(i), byte(round), 1}, 25_000)
			bodies[i] = append(bodies[i], piece...)
			_, err = writers[i].Write(piece)
			must(t, err)
		}
	}
	if held := memory.Used(); held != memory.Limit()/budgetShare {
		t.Errorf("the files hold %d bytes of memory", held)
	}
	for i, w := range writers {
		if must(t, w.Close()); !bytes.Equal(f.objects[fmt.Sprint(i)], bodies[i]) {
			t.Fatalf("file %d differs", i)
		}
	}
	if left, _ := os.ReadDir(spill); len(left) > 0 || memory.Used() != 0 {
		t.Errorf("%d bytes and the files %v are left", memory.Used(), left)
	}
}

func TestAReadResumesButNotInAnotherVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s := newFake()
		f.objects["file"], f.cutAfter = []byte("0123456789"), 3
		file, err := s.Open(t.Context(), "s3://lake/file")
		must(t, err)
		got := make([]byte, 8)
		if _, err = file.ReadAt(got, 1); err != nil || string(got) != "12345678" {
			t.Errorf("read %q, %v", got, err)
		}
		must(t, s.Put(t.Context(), "s3://lake/file", []byte("abcdefghij")))
		if _, err = file.ReadAt(got, 1); err == nil || !strings.Contains(err.Error(), "replaced") {
			t.Errorf("reading a replaced file gives %v", err)
		}
	})
}

func TestRetriesEndAndTheErrorShowsNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s := newFake()
		requests := 0
		f.trouble = func(string) error {
			requests++
			return &url.Error{Op: "Get", URL: "https://host/key?sig=SECRET", Err: io.EOF}
		}
		for _, location := range []string{"s3://lake/key", "s3://user:SECRET@lake/key"} {
			if _, err := s.ReadAll(t.Context(), location); err == nil || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v", err)
			}
		}
		if requests < 5 {
			t.Errorf("made %d requests", requests)
		}
	})
}

func TestMissingCredentialsAreNotAMissingFile(t *testing.T) {
	s := storeOf(nil, func(context.Context, Target) (Bucket, error) { return nil, fs.ErrNotExist })
	if _, err := s.Stat(t.Context(), "s3://lake/key"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAServiceThatIgnoresConditionsGetsNoCommit(t *testing.T) {
	f, s := newFake()
	f.careless = true
	if err := s.PutIfAbsent(t.Context(), "s3://lake/log/1", []byte("commit")); !errors.Is(err, store.ErrNoConditionalWrite) {
		t.Errorf("got %v", err)
	}
	if len(f.objects) != 0 {
		t.Errorf("the bucket holds %v", f.objects)
	}
	must(t, s.Put(t.Context(), "s3://lake/data", []byte("rows")))
}

func TestADataFileServesForTheTrial(t *testing.T) {
	for _, careless := range []bool{false, true} {
		f, s := newFake()
		requests := 0
		f.careless, f.trouble = careless, func(string) error { requests++; return nil }
		must(t, s.Put(t.Context(), "s3://lake/a.parquet", []byte("rows")))
		err := s.PutIfAbsent(t.Context(), "s3://lake/log/1", []byte("commit"))
		if errors.Is(err, store.ErrNoConditionalWrite) != careless || !careless && requests != 3 || string(f.objects["a.parquet"]) != "rows" {
			t.Errorf("careless is %t: got %v after %d requests, and the bucket holds %q", careless, err, requests, f.objects)
		}
	}
}

func TestConditionsAreTriedOutOnce(t *testing.T) {
	f, s := newFake()
	must(t, s.PutIfAbsent(t.Context(), "s3://lake/log/1", []byte("commit")))
	requests := 0
	f.trouble = func(string) error { requests++; return nil }
	must(t, s.PutIfAbsent(t.Context(), "s3://lake/log/2", []byte("commit")))
	if requests != 1 || len(f.objects) != 2 {
		t.Errorf("the second commit made %d requests, and the bucket holds %v", requests, f.objects)
	}
}

func TestAnUploadThatWasAbortedByOthersIsNotTakenForComplete(t *testing.T) {
	f, s := newFake()
	f.trouble = func(request string) error {
		if request == "complete" {
			clear(f.uploads)
		}
		return nil
	}
	w, err := s.Create(t.Context(), "s3://lake/file")
	must(t, err)
	_, _ = w.Write(make([]byte, firstPartBytes+1))
	if err := w.Close(); err == nil {
		t.Error("the file passes for written")
	}
}

func TestAWriteOutlastsAnOutageOfMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s := newFake()
		must(t, s.Put(t.Context(), "s3://lake/first", []byte("rows")))
		back := time.Now().Add(5 * time.Minute)
		f.trouble = func(string) error {
			if time.Now().Before(back) {
				return &Refusal{Status: 503}
			}
			return nil
		}
		must(t, s.Put(t.Context(), "s3://lake/second", []byte("rows")))
	})
}

func TestAFileOutlastsAnOutageAtTheFirstRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s := newFake()
		back := time.Now().Add(5 * time.Minute)
		f.trouble = func(string) error {
			if time.Now().Before(back) {
				return &Refusal{Status: 503}
			}
			return nil
		}
		w, err := s.Create(t.Context(), "s3://lake/file")
		must(t, err)
		_, err = w.Write([]byte("rows"))
		must(t, errors.Join(err, w.Close()))
		if got := string(f.objects["file"]); got != "rows" {
			t.Errorf("the file holds %q", got)
		}
	})
}
