package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Adopt makes a task of Parquet files that exist: where they are, or as copies in
// the table's folder. Every file is checked before any is copied. None is given twice.
func (s *State) Adopt(ctx context.Context, env table.Env, task int, paths []string, copies bool) (*Message, error) {
	message, err := s.NewMessage(task)
	if err != nil || s.Request.Replay() {
		return message, err
	}
	imports, err := s.inspect(ctx, env, paths)
	if err != nil {
		return nil, err
	}
	message.AddInputs(paths...)
	for _, imported := range imports {
		message.Origins = append(message.Origins, imported.Origin)
		message.WithoutIDs = message.WithoutIDs || !imported.HasIDs
		message.Files = append(message.Files, imported.DataFile)
	}
	if copies {
		return message, s.copyIn(ctx, env, imports, message)
	}
	message.InPlace = true
	// Their owner may have them on a disk that we cannot sync.
	if err := env.Store.Sync(ctx, paths...); err != nil {
		env.Log.Warn("the files could not be synced to disk", "error", err)
	}
	return message, addfiles.Record(ctx, env.Store, s.Target.Layout.Location, fmt.Sprintf("%s-%d", s.Request.ID, task), paths)
}

// inspect checks the files, and leaves out those without rows.
func (s *State) inspect(ctx context.Context, env table.Env, paths []string) ([]addfiles.Imported, error) {
	imports, err := parallel.Map(ctx, filesAtOnce(env), paths, func(ctx context.Context, path string) (addfiles.Imported, error) {
		return addfiles.Inspect(ctx, env, s.Target.Layout, path)
	})
	return slices.DeleteFunc(imports, func(imported addfiles.Imported) bool { return imported.Rows == 0 }), err
}

// filesAtOnce is how many files may be read, or copied, within the budget.
func filesAtOnce(env table.Env) int {
	const memoryEach = 64 << 20
	return min(max(int(env.Budget.Limit()/memoryEach), 2), requestsAtOnce)
}

func (s *State) copyIn(ctx context.Context, env table.Env, imports []addfiles.Imported, message *Message) error {
	made := make([]string, len(imports))
	err := parallel.Times(ctx, filesAtOnce(env), len(imports), func(ctx context.Context, i int) (err error) {
		message.Files[i], err = addfiles.Copy(ctx, env, s.Target.Layout, imports[i], s.Request.ID)
		made[i] = message.Files[i].Path
		return err
	})
	if err == nil {
		err = env.Store.Sync(ctx, made...)
	}
	if err != nil {
		env.Discard(ctx, slices.DeleteFunc(made, func(path string) bool { return path == "" })...)
	}
	return err
}

// checkAdopted refuses a file that the table has already.
func checkAdopted(ctx context.Context, attempt commit.Attempt, messages []*Message) error {
	var origins []addfiles.Origin
	var files []format.DataFile
	for _, m := range messages {
		if len(m.Origins) > 0 {
			origins = append(origins, m.Origins...)
			files = append(files, m.Files...)
		}
	}
	if len(origins) == 0 || attempt.Snapshot.Ref() == format.NoTable {
		return nil
	}
	live, err := attempt.Snapshot.Files(ctx, format.FileQuery{})
	if err != nil {
		return err
	}
	return addfiles.CheckNew(files, origins, live)
}
