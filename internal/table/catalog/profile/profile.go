// Package profile reads the settings of catalogs that users keep under names in a file.
package profile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakeweir/lakeweir/internal/base/secret"
)

// Profile is a catalog's URI and options, under a name in a file.
type Profile struct {
	URI        string            `yaml:"uri"`
	Warehouse  string            `yaml:"warehouse"`
	Name       string            `yaml:"name"`
	Prefix     string            `yaml:"prefix"`
	Token      string            `yaml:"token"`
	Credential string            `yaml:"credential"`
	TokenURL   string            `yaml:"token-url"`
	Scope      string            `yaml:"scope"`
	SigV4      string            `yaml:"sigv4"`
	PlainHTTP  bool              `yaml:"plain-http"`
	Headers    map[string]string `yaml:"headers"`
	Properties map[string]string `yaml:"properties"`
}

// IsName tells a profile's name from a URI.
func IsName(uri string) bool { return regexp.MustCompile(`^[\w-]+$`).MatchString(uri) }

// profilesFile is in the same place on every system, so that one guide serves all.
func profilesFile() string {
	home, _ := os.UserHomeDir()
	folder := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	return cmp.Or(os.Getenv("LAKEWEIR_PROFILES"), filepath.Join(folder, "lakeweir", "profiles.yaml"))
}

// Read returns the profile of a name.
func Read(name string) (Profile, error) {
	file := profilesFile()
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return Profile{}, fmt.Errorf("%s is taken for the name of a profile, and there is no file %s; write one, or give a URI such as sqlite:PATH", name, file)
	}
	if err != nil {
		return Profile{}, err
	}
	var profiles map[string]Profile
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&profiles); err != nil && !errors.Is(err, io.EOF) {
		// The library's error quotes the text, which may be a secret.
		place := regexp.MustCompile(`line \d+`).FindString(err.Error())
		return Profile{}, fmt.Errorf("%s: %s is not valid; under its name a profile has uri, and may have warehouse, name, prefix, "+
			"token, credential, token-url, scope, sigv4, plain-http, headers and properties", file, cmp.Or(place, "the text"))
	}
	p, found := profiles[name]
	if !found {
		return p, fmt.Errorf("%s has no profile %s, only %q", file, name, slices.Sorted(maps.Keys(profiles)))
	}
	return p, p.check(name, file)
}

func (p Profile) check(name, file string) error {
	if !strings.Contains(p.URI, ":") {
		return fmt.Errorf("%s: the profile %s needs a uri, such as sqlite:/PATH", file, name)
	}
	if scheme, address := Split(p.URI); scheme == "sqlite" && !filepath.IsAbs(SQLitePath(address)) {
		return fmt.Errorf("%s: the profile %s would be another catalog in each working folder; give the database's absolute path", file, name)
	}
	if err := p.checkSettings(); err != nil {
		return fmt.Errorf("%s: the profile %s %w", file, name, err)
	}
	names := slices.Concat(slices.Collect(maps.Keys(p.Headers)), slices.Collect(maps.Keys(p.Properties)))
	holdsSecret := p.Token != "" || p.Credential != "" || secret.Scrub(p.URI) != p.URI || slices.ContainsFunc(names, secret.Named)
	info, err := os.Stat(file)
	if err == nil && holdsSecret && info.Mode().Perm()&0o004 != 0 && runtime.GOOS != "windows" {
		return fmt.Errorf("%s holds a secret, and every user can read it; run chmod 600 on it", file)
	}
	return err
}

func (p Profile) checkSettings() error {
	given := map[string]bool{
		"warehouse": p.Warehouse != "", "name": p.Name != "", "prefix": p.Prefix != "", "token": p.Token != "", "credential": p.Credential != "",
		"token-url": p.TokenURL != "", "scope": p.Scope != "", "sigv4": p.SigV4 != "", "headers": len(p.Headers) > 0,
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] && !Uses(p.URI, key) {
			return fmt.Errorf("has %s, which does nothing with this kind of catalog; leave it out", key)
		}
	}
	scheme, _ := Split(p.URI)
	isFolder := p.Warehouse != "" && scheme != "http" && scheme != "https"
	if isFolder && !strings.Contains(p.Warehouse, ":") && !filepath.IsAbs(p.Warehouse) {
		return errors.New("would have another warehouse in each working folder; give its absolute path, without ~")
	}
	return nil
}
