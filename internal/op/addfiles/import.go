package addfiles

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// footerBytes is enough of a file's end to tell it from another of its name and size.
const footerBytes = 64 << 10

// Origin identifies a file that is adopted, whether in place or as a copy.
type Origin struct {
	Path string
	// Mark is a hash of the path, size and footer. It ends the name of a copy.
	Mark string
}

// Imported is a file that fits a table, and where it came from.
type Imported struct {
	File
	Origin Origin
}

// Inspect checks that a file fits the table, identifies it, and finds its partition.
// Partition values that the file lacks come from folders such as month=2024-01 in its path.
func Inspect(ctx context.Context, env table.Env, layout *format.Layout, path string) (Imported, error) {
	return withFile(ctx, env.Store, path, func(file store.File) (imported Imported, err error) {
		if imported.File, err = describe(ctx, env, layout, file, path); err == nil {
			imported.Origin, err = originOf(file, path)
		}
		return imported, err
	})
}

func originOf(file store.File, path string) (Origin, error) {
	path = store.Real(path)
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\x00%d\x00", path, file.Size())
	if _, err := io.Copy(hash, io.NewSectionReader(file, max(file.Size()-footerBytes, 0), footerBytes)); err != nil {
		return Origin{}, fmt.Errorf("read %s: %w", path, err)
	}
	return Origin{Path: path, Mark: fmt.Sprintf("from%x", hash.Sum(nil)[:12])}, nil
}

// Copy copies an inspected file into the table, under a name with the given
// prefix, and describes the copy. The caller syncs it.
func Copy(ctx context.Context, env table.Env, layout *format.Layout, imported Imported, prefix string) (format.DataFile, error) {
	copied := imported.DataFile
	copied.Path = strings.TrimSuffix(write.NewPath(layout, copied.Partition, prefix), ".parquet") +
		"-" + imported.Origin.Mark + ".parquet"
	return withFile(ctx, env.Store, imported.Path, func(file store.File) (format.DataFile, error) {
		if err := copyBytes(ctx, env.Store, file, copied.Path); err != nil {
			return copied, fmt.Errorf("copy %s: %w", imported.Path, err)
		}
		if now, err := originOf(file, imported.Path); err != nil || now != imported.Origin {
			return copied, errors.Join(fmt.Errorf("%s changed while it was being added; try again", imported.Path),
				err, env.Store.Delete(context.WithoutCancel(ctx), copied.Path))
		}
		return copied, nil
	})
}

func copyBytes(ctx context.Context, st store.Store, from store.File, to string) error {
	const part = 4 << 20
	return store.WriteFile(ctx, st, to, func(out io.Writer) (err error) {
		buffer := make([]byte, max(min(part, from.Size()), 1))
		for offset := int64(0); offset < from.Size() && err == nil; offset += part {
			chunk := buffer[:min(part, from.Size()-offset)]
			if _, err = io.ReadFull(io.NewSectionReader(from, offset, part), chunk); err == nil {
				_, err = out.Write(chunk)
			}
			err = errors.Join(err, ctx.Err())
		}
		return err
	})
}

// CheckNew returns an error if one of the files, or a copy of it, is live. Each
// origin is that of the file at its position.
func CheckNew(files []format.DataFile, origins []Origin, live []format.LiveFile) error {
	sizes := lists.Set(files, func(f format.DataFile) int64 { return f.Size })
	known := make(map[string]string, 2*len(live))
	for i := range live {
		path := live[i].Path
		known[path] = path
		known[strings.TrimSuffix(path[strings.LastIndexByte(path, '-')+1:], ".parquet")] = path
		// Following links takes a system call for each folder of the path.
		if sizes[live[i].Size] {
			known[store.Real(path)] = path
		}
	}
	for i, origin := range origins {
		if known[origin.Path] != "" || known[files[i].Path] != "" {
			return fmt.Errorf("%s is already in the table; leave it out", origin.Path)
		}
		if copied, found := known[origin.Mark]; found {
			return fmt.Errorf("%s is already in the table, as %s; leave it out", origin.Path, copied)
		}
	}
	return nil
}
