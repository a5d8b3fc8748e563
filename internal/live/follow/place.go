package follow

import (
	"context"
	"errors"

	"github.com/lakeweir/lakeweir/internal/live/root"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Place is where a follower was told to keep its tables.
type Place struct {
	Env table.Env
	// Folder may be empty with a Namespace.
	Folder, StateDir string
	Namespace        table.Namespace
}

var errNoFolder = errors.New("this catalog has no place for the follower's own record; give a folder for it after the URL")

// Check does no I/O. It returns the root if that is known without, and else nil.
func (p Place) Check() (*root.Root, error) {
	if p.Folder == "" && p.Namespace != nil {
		return nil, nil
	}
	return root.New(p.Env, p.Folder, p.StateDir, p.Namespace)
}

// OwnFolder returns that of the follower's own record: the given one, or one beside a namespace's tables.
func (p Place) OwnFolder(ctx context.Context) (string, error) {
	if p.Folder != "" {
		return p.Folder, nil
	}
	folder, err := p.Namespace.Folder(ctx, p.Env)
	if err == nil && folder == "" {
		err = errNoFolder
	}
	return folder + "/_follow", err
}

// Find returns the root.
func (p Place) Find(ctx context.Context) (*root.Root, error) {
	folder, err := p.OwnFolder(ctx)
	if errors.Is(err, errNoFolder) && p.StateDir != "" {
		folder, err = p.StateDir, nil
	}
	if err != nil {
		return nil, err
	}
	return root.New(p.Env, folder, p.StateDir, p.Namespace)
}
