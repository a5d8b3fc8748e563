package table

import (
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// OwnerOf returns the folder and the format of the table whose metadata a file is,
// or no format if it is none. The path is relative, and its top is the folder "".
func OwnerOf(relative string) (folder, formatName string) {
	if folder, found := delta.FolderOf("/" + relative); found {
		return strings.TrimPrefix(folder, "/"), format.Delta
	}
	if folder, found := iceberg.FolderOf("/" + relative); found {
		return strings.TrimPrefix(folder, "/"), format.Iceberg
	}
	return "", ""
}
