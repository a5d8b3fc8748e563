package table

import (
	"path"
	"strings"
)

// OwnerOf returns the folder and the format of the table whose metadata a file is,
// or no format if it is none. The path is relative, and its top is the folder "".
func OwnerOf(relative string) (folder, formatName string) {
	if before, _, found := strings.Cut("/"+relative, "/_delta_log/"); found {
		return strings.TrimPrefix(before, "/"), deltaName
	}
	if isIcebergMetadata(relative) {
		before, _ := strings.CutSuffix(path.Dir("/"+relative), "/metadata")
		return strings.TrimPrefix(before, "/"), icebergName
	}
	return "", ""
}

func isIcebergMetadata(location string) bool {
	return strings.HasSuffix(strings.TrimSuffix(location, ".gz"), ".metadata.json")
}
