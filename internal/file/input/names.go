package input

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
)

const globCharacters = "*?["

// Found is a file in a store that a name stands for.
type Found struct {
	// Name is for people. It begins as the name that was given does.
	Name string
	store.Info
	// Root is the folder that was named, or that holds the file or glob that was.
	Root string
}

func (f Found) file() *file {
	return &file{name: f.Name, path: f.Location, size: f.Size, storedSize: f.Size, modified: f.Modified}
}

// Find returns the files that names stand for, none of which may be a stream. A
// folder or a glob may stand for none.
func Find(ctx context.Context, st store.Store, names []string, choice Choice) (all []Found, err error) {
	in := &Input{store: st, settings: settings{Options: Options{Choice: choice}}}
	if err := choice.check(); err != nil {
		return nil, err
	}
	for _, name := range names {
		if name == "-" || isDownload(name) || isPipe(name) {
			return nil, fmt.Errorf("%s is a stream; save it as a file first", shownName(name))
		}
		found, err := in.find(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Expand is Find for names that must each stand for something, and must not overlap.
func Expand(ctx context.Context, st store.Store, names []string) ([]Found, error) {
	in := &Input{store: st}
	if err := in.addFiles(ctx, names); err != nil {
		return nil, err
	}
	for _, f := range in.files {
		if f.spool != nil {
			return nil, fmt.Errorf("%s is a stream; save it as a file first", f.name)
		}
	}
	return in.Stored(), nil
}

// Names returns those of the files, as people are shown them.
func (in *Input) Names() []string {
	return lists.Map(in.files, func(f *file) string { return f.name })
}

// addFiles finds the input's files.
func (in *Input) addFiles(ctx context.Context, names []string) error {
	for _, found := range in.Found {
		in.files = append(in.files, found.file())
	}
	if len(in.Command) > 0 {
		if len(names) > 0 {
			return option.Errorf("{from-command} is read in place of files; leave out %s", shownName(names[0]))
		}
		in.files = append(in.files, in.commandOutput(ctx))
	}
	for _, name := range inNumericOrder(names) {
		files, err := in.expand(ctx, name)
		if err != nil {
			return err
		}
		in.files = append(in.files, files...)
	}
	filtered := len(in.Include)+len(in.Exclude) > 0
	switch {
	case len(in.files) == 0 && filtered:
		return option.Errorf("{include} and {exclude} leave no file")
	case len(in.files) == 0:
		return errors.New("no input is named")
	case filtered && slices.ContainsFunc(in.files, func(f *file) bool { return f.spool != nil }):
		return option.Errorf("{include} and {exclude} choose among files, not streams; leave them out")
	}
	return in.checkDistinct(names)
}

// checkDistinct refuses names that overlap, which would double rows. So would a file beside
// its compressed copy, unless the user has named each.
func (in *Input) checkDistinct(names []string) error {
	given, listed := map[string]string{}, lists.SetOf(in.Names())
	for _, f := range in.files {
		identity := f.given
		if f.spool == nil {
			identity = store.Real(f.path)
		}
		if plain := Uncompressed(f.name); plain != f.name && listed[plain] && !slices.Contains(names, f.name) {
			return option.Errorf("%s seems to be a compressed copy of %s; leave one out with {exclude GLOB}, or name each", f.name, plain)
		}
		first, seen := given[identity]
		if seen && first == f.name {
			return fmt.Errorf("%s is given twice; give each file once", f.name)
		}
		if seen {
			return fmt.Errorf("%s is given twice, also as %s; give each file once", first, f.name)
		}
		given[identity] = f.name
	}
	return nil
}

// expand returns the files that one name stands for.
func (in *Input) expand(ctx context.Context, name string) (files []*file, err error) {
	switch {
	case name == "-":
		return in.standardInput(ctx)
	case isDownload(name):
		return in.download(ctx, name)
	case isPipe(name):
		return in.namedPipe(ctx, name)
	}
	leftOutBefore := in.leftOut
	found, err := in.find(ctx, name)
	if err == nil && len(found) == 0 && in.leftOut == leftOutBefore {
		err = noFile(name)
	}
	for _, each := range found {
		files = append(files, each.file())
	}
	return files, err
}

// find returns the files in a store that one name stands for.
func (in *Input) find(ctx context.Context, name string) ([]Found, error) {
	if name == "" {
		return nil, errors.New("the name of an input is empty; write . for the working folder")
	}
	location, err := store.Canonical(name)
	if err != nil {
		return nil, err
	}
	info, err := in.store.Stat(ctx, location)
	switch {
	case err == nil && !in.Admits([]string{store.Base(location)}):
		in.leftOut++
		return nil, nil
	case err == nil:
		return []Found{{Name: name, Info: info, Root: store.Dir(location)}}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	found, err := in.list(ctx, name, location, []string{"**"})
	folder, pattern := splitGlob(name)
	if err != nil || len(found) > 0 {
		return found, err
	}
	location, err = store.Canonical(folder)
	if err != nil {
		return nil, err
	}
	if pattern != nil {
		found, err = in.list(ctx, folder, location, pattern)
	}
	if err == nil && len(found)+in.leftOut+len(in.noData) == 0 && isMissingFolder(location) {
		err = noFile(name)
	}
	return found, err
}

// isMissingFolder tells a mistyped name from an empty folder, which a bucket cannot.
func isMissingFolder(location string) bool {
	_, err := os.Stat(location)
	return store.Scheme(location) == "" && err != nil
}

// noFile is a name that stands for nothing. It matches fs.ErrNotExist.
type noFile string

func (name noFile) Error() string { return string(name) + " matches no file" }
func (noFile) Unwrap() error      { return fs.ErrNotExist }

// splitGlob parts a name at the first of its folders that is a pattern.
func splitGlob(name string) (folder string, pattern []string) {
	first := strings.IndexAny(name, globCharacters)
	if first < 0 {
		return name, nil
	}
	slash := strings.LastIndexAny(name[:first], "/"+string(os.PathSeparator))
	return name[:slash+1], strings.Split(name[slash+1:], "/")
}

// list returns the files below a folder that match a pattern, or lie in a folder that does.
func (in *Input) list(ctx context.Context, shown, folder string, pattern []string) (found []Found, err error) {
	pattern = slices.DeleteFunc(pattern, func(part string) bool { return part == "" })
	asking := append(slices.Clip(in.Include), pattern[len(pattern)-1])
	partsOf := func(location string) (string, []string) {
		relative, _ := store.Within(folder, location)
		return relative, strings.Split(relative, "/")
	}
	options := store.ListOptions{Recursive: true, FolderLink: func(link string) error {
		if _, parts := partsOf(link); anyCovers(in.Exclude, parts) {
			return nil
		}
		return checkLink(folder, link, pattern)
	}}
	for info, err := range in.store.List(ctx, folder, options) {
		if err != nil {
			return nil, err
		}
		name, parts := partsOf(info.Location)
		// A table's files include deleted rows and old versions.
		ofTable := slices.Contains(parts, "_delta_log") || strings.HasSuffix(name, ".metadata.json")
		if ofTable && slices.Equal(pattern, []string{"**"}) && !anyCovers(in.Exclude, parts[:len(parts)-1]) {
			return nil, option.Errorf("%s holds a table, whose files are not its rows; pipe `lakeweir scan` into the load, "+
				"or leave the table's folder out with {exclude GLOB}", shown)
		}
		matched, err := matches(pattern, parts)
		if shown != "" {
			name = store.Join(shown, name)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", shown+strings.Join(pattern, "/"), err)
		case !matched:
		case !in.Admits(parts):
			in.leftOut++
		case isNoData(parts[len(parts)-1], asking):
			in.noData = append(in.noData, name)
		default:
			found = append(found, Found{Name: name, Info: info, Root: folder})
		}
	}
	slices.SortFunc(found, func(a, b Found) int { return compareNames(a.Location[len(folder):], b.Location[len(folder):]) })
	return found, nil
}

// checkLink refuses to pass over a link to a folder whose files may be meant.
// Following it could read files twice, as with a link named "latest".
func checkLink(folder, link string, pattern []string) error {
	_, inside := store.Within(store.Real(folder), store.Real(link)+"/")
	if inside && pattern[0] == "**" {
		return nil
	}
	relative, _ := store.Within(folder, link)
	parts := strings.Split(relative, "/")
	pattern = pattern[:min(len(pattern), len(parts))]
	if anyFolders := slices.Index(pattern, "**"); anyFolders >= 0 {
		pattern = pattern[:anyFolders]
	}
	matched, err := matches(pattern, parts)
	if matched {
		return fmt.Errorf("%s is a link to a folder, which is not followed; name it, or the folders beside it, one by one", link)
	}
	return err
}
