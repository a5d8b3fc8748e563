package test

import (
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func withProperties(pairs ...string) lakeweir.WriteOptions {
	properties := map[string]string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		properties[key] = value
	}
	return lakeweir.WriteOptions{Definition: lakeweir.Definition{PartitionBy: "p", Properties: properties}}
}

func setProperty(l *lake.Lake, key, value string) error {
	return alter(l, lakeweir.Alteration{SetProperties: map[string]string{key: value}})
}

// editMetadata changes the table's JSON in place, to make what only another engine would.
func editMetadata(l *lake.Lake, oldAndNew ...string) {
	l.Helper()
	for _, file := range l.Stored(".json") {
		text, err := l.Store.ReadAll(l.Context(), file)
		l.Check(err)
		l.Check(l.Store.Put(l.Context(), file, []byte(strings.NewReplacer(oldAndNew...).Replace(string(text)))))
	}
}

func TestPropertyThatWouldBeIgnoredIsRefused(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id", "1")
		refusals := map[string]string{
			"write.format.default=orc": "only Parquet", "write.parquet.compression-codec=brotli": "give one of zstd",
			"write.target-file-size-bytes=1gb": "whole number", "write.delete.mod=copy-on-write": "has no property",
			"Write.Delete.Mode=copy-on-write": "is spelled write.delete.mode", "delta.appendOnly=true": "does nothing in Iceberg",
			"lakeweir.time-zone=UTC": "depends on a time zone",
		}
		if l.Kind.Format == lakeweir.Delta {
			refusals = map[string]string{
				"write.delete.mode=copy-on-write": "does nothing in Delta", "delta.appendOnli=true": "has no property",
				"delta.columnMapping.maxColumnId=9": "itself", "delta.setTransactionRetentionDuration=interval 1 day": "tokens",
				"delta.universalFormat.enabledFormats=hudi": "Hudi", "lakeweir.time-zone=Mars": "Europe/Oslo",
			}
		}
		for pair, phrase := range refusals {
			key, value, _ := strings.Cut(pair, "=")
			l.WantError(setProperty(l, key, value), key, phrase)
		}
		l.Check(setProperty(l, "owner", "sales"))
	})
}

func TestPromiseThatWeCannotKeepStopsWritesUntilItIsUnset(t *testing.T) {
	for key, c := range map[string]struct{ kind, value string }{
		"write.format.default":                 {"iceberg-v2", "orc"},
		"write.location-provider.impl":         {"iceberg-v3", "com.example.Places"},
		"delta.universalFormat.enabledFormats": {"delta", "iceberg,hudi"},
	} {
		t.Run(key, func(t *testing.T) {
			l := lake.New(t, lake.Kinds[c.kind])
			l.Load(withProperties("THEIRS="+c.value), "id,p", "1,a", "2,b")
			editMetadata(l, "THEIRS", key)
			stored := l.Stored("")
			_, loadErr := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id,p", "3,a"))
			_, deleteErr := l.Open().Delete(l.Context(), "p = 'a'", lakeweir.DeleteOptions{})
			_, vacuumErr := l.Open().Vacuum(l.Context(), keepNothing)
			for _, err := range []error{loadErr, deleteErr, vacuumErr} {
				l.WantError(err, "--unset-property "+key)
			}
			if !errors.Is(loadErr, lakeweir.ErrUnsupported) || !slices.Equal(l.Stored(""), stored) {
				t.Errorf("got %v, leaving %q", loadErr, l.Stored(""))
			}
			l.Check(alter(l, lakeweir.Alteration{UnsetProperties: []string{key}}))
			l.Append("id,p", "3,a")
			l.Want("1,a", "2,b", "3,a")
		})
	}
}

func TestCopyOnWriteLeavesNoDeleteFile(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withProperties("write.delete.mode=copy-on-write"), "id,p", "1,a", "2,a", "3,a", "4,a", "5,a")
		_, err := l.Open().Delete(l.Context(), "id = 2", lakeweir.DeleteOptions{})
		l.Check(err)
		l.Want("1,a", "3,a", "4,a", "5,a")
		if deletes := slices.Concat(l.Stored("-deletes.parquet"), l.Stored(".puffin"), l.Stored(".bin")); len(deletes) > 0 {
			l.Errorf("got %q", deletes)
		}
	})
}

func TestRandomPrefixesSpreadFilesThatVacuumStillFinds(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withProperties("write.object-storage.enabled=true", "delta.randomizeFilePrefixes=true"), "id,p", "1,a")
		path := l.Files()[0].Path
		if !regexp.MustCompile(`/([01]{4}/){3}[01]{8}/p=a/part-`).MatchString(path) {
			l.Errorf("got %s", path)
		}
		orphan := store.Dir(path) + "/part-" + uuid.NewString() + ".parquet"
		l.Check(l.Store.Put(l.Context(), orphan, nil))
		age(l, orphan)
		vacuumNow(l, keepAWeek)
		if stored := l.Stored(".parquet"); !slices.Equal(stored, []string{path}) {
			l.Errorf("got %q", stored)
		}
	})
}

func TestConstraintsHoldInEveryFormat(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withProperties("delta.constraints.small=id < 5"), "id,p", "1,a")
		_, err := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id,p", "2,a", "7,a"))
		l.WantError(err, "row 2", "small")
		l.WantError(setProperty(l, "delta.constraints.large", "id > 1"), "large")
		l.WantError(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"id": "n"}}), "id < 5")
		l.Want("1,a")
	})
}

func TestShortRetentionSparesAnotherWritersUncommittedFile(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withProperties("history.expire.max-snapshot-age-ms=3600000", "delta.deletedFileRetentionDuration=interval 1 hour"), "id,p", "1,a")
		orphan := func(age time.Duration) string {
			path := store.Dir(l.Files()[0].Path) + "/part-" + uuid.NewString() + ".parquet"
			for _, file := range []string{path, store.Dir(path) + "/." + store.Base(path) + ".crc"} {
				l.Check(l.Store.Put(l.Context(), file, nil))
				l.Store.SetModified(file, time.Now().Add(-age))
			}
			return store.Base(path)
		}
		young, old := orphan(90*time.Minute), orphan(4*day)
		vacuumNow(l, lakeweir.VacuumOptions{})
		if len(l.Stored(young)) != 1 || len(l.Stored(old)) != 0 || len(l.Stored(".crc")) != 1 {
			l.Errorf("got %q", l.Stored(""))
		}
		vacuumNow(l, lakeweir.VacuumOptions{Retain: new(time.Hour)})
		if len(l.Stored(young)) != 0 {
			l.Error("a retention that was asked for spared an older orphan")
		}
	})
}

func TestVacuumBelowADeltaTablesRetentionNeedsForce(t *testing.T) {
	l := lake.New(t, lake.Kinds["delta"])
	l.Append("id", "1")
	_, err := l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(day)})
	l.WantError(err, "delta.deletedFileRetentionDuration", "--force")
	vacuumNow(l, lakeweir.VacuumOptions{Retain: new(day), Force: true})
	l.Check(setProperty(l, "delta.deletedFileRetentionDuration", "interval 1 day"))
	vacuumNow(l, lakeweir.VacuumOptions{Retain: new(day)})
}

func TestVacuumSaysWhatItLeavesInAnOutsideDataFolder(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	var log strings.Builder
	l.Options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	l.Load(withProperties("write.data.path=/elsewhere"), "id,p", "1,a")
	l.Append("id,p", "2,a")
	compactNow(l, lakeweir.CompactOptions{})
	if done := vacuumNow(l, keepNothing); done.FilesLeftOutside != 2 || !strings.Contains(log.String(), "write.data.path") {
		t.Errorf("got %+v and %q", done, log.String())
	}
}
