package versions

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const longestName = 128

var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_./-]*$`)

// checkName keeps a name apart from whatever else may stand where a version does.
func checkName(name string) error {
	_, numberErr := strconv.ParseInt(name, 10, 64)
	_, timeErr := literal.Parse(schema.Of(schema.TimestampTZ), name)
	switch {
	case numberErr == nil || timeErr == nil:
		return fmt.Errorf("%q would be taken for a version or a time; put a word before it, as in at-%s", name, name)
	case !plainName.MatchString(name) || len(name) > longestName:
		return fmt.Errorf("%.200q is no name for a tag or a branch; use up to %d letters, digits and _ . - /", name, longestName)
	case name == format.MainBranch || strings.HasPrefix(name, "lakeweir."):
		return fmt.Errorf("the name %q is reserved; choose another", name)
	}
	return nil
}

// Name gives a version a tag, or starts a branch there. A nil version is the latest. To do so
// again changes nothing.
func Name(ctx context.Context, opened table.Opened, name string, kind format.RefKind, version format.Snapshot) (format.NamedRef, error) {
	if version == nil {
		version = opened.Snapshot
	}
	if err := errors.Join(checkName(name), checkSameTable(opened, version)); err != nil {
		return format.NamedRef{}, err
	}
	files := newPresence(opened)
	version, err := nameable(ctx, files, version)
	if err != nil {
		return format.NamedRef{}, err
	}
	err = commit.Persist(ctx, func() error {
		return opened.Table.SetRef(ctx, format.NamedRef{Name: name, Kind: kind, Ref: version.Ref()})
	})
	if errors.Is(err, format.ErrRefTaken) {
		err = option.Errorf("%w; choose another, or first remove that one with {delete}", err)
	}
	if err != nil {
		return format.NamedRef{}, err
	}
	err = files.confirm(ctx, version)
	if errors.Is(err, format.ErrHistoryGone) {
		err = errors.Join(err, opened.Table.DropRef(ctx, name, kind))
	}
	if err != nil {
		return format.NamedRef{}, err
	}
	return find(ctx, opened, name, kind)
}

// nameable makes sure of an earlier version's files. An Iceberg table that another engine
// has just made has no snapshot to name, and gets an empty one.
func nameable(ctx context.Context, files *presence, version format.Snapshot) (format.Snapshot, error) {
	latest := files.opened.Snapshot
	if version.Ref() != latest.Ref() {
		differing, err := differences(ctx, latest, version, format.FileQuery{})
		if err != nil {
			return nil, err
		}
		return version, files.check(ctx, version, differing)
	}
	if version.Layout().Lead() != format.Iceberg || version.Ref().SnapshotID != 0 {
		return version, nil
	}
	request, err := commit.NewRequest(ctx, latest, format.Create, nil)
	if err != nil {
		return nil, err
	}
	done, err := commit.Run(ctx, files.opened, request, func(context.Context, commit.Attempt) (*format.Change, error) { return &format.Change{}, nil })
	if err != nil {
		return nil, err
	}
	return files.opened.Table.At(ctx, done.Number())
}

// Unname removes a tag or a branch, and returns what it was. Its version stays until a vacuum.
func Unname(ctx context.Context, opened table.Opened, name string, kind format.RefKind, dryRun bool) (format.NamedRef, error) {
	ref, err := find(ctx, opened, name, kind)
	if err != nil || dryRun {
		return ref, err
	}
	err = commit.Persist(ctx, func() error { return opened.Table.DropRef(ctx, name, kind) })
	if errors.Is(err, format.ErrNoRef) {
		return ref, nil // An attempt whose reply was lost has done it.
	}
	return ref, err
}

func find(ctx context.Context, opened table.Opened, name string, kind format.RefKind) (format.NamedRef, error) {
	if kind == format.Branch {
		if _, err := opened.Table.OnBranch(name); err != nil {
			return format.NamedRef{}, err
		}
	}
	refs, err := opened.Table.Refs(ctx)
	i := slices.IndexFunc(refs, func(ref format.NamedRef) bool { return ref.Name == name && ref.Kind == kind })
	if err == nil && i < 0 {
		err = fmt.Errorf("%w: %s has no %s %q; `lakeweir refs` lists those that it has", format.ErrNoRef, opened.Name, kind, name)
	}
	if err != nil {
		return format.NamedRef{}, err
	}
	return refs[i], nil
}
