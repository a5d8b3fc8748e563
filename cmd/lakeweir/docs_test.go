package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

const repository = "../.."

func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	pages, err := filepath.Glob(repository + "/docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	guides, _ := filepath.Glob(repository + "/docs/guides/*.md")
	for _, path := range slices.Concat(pages, guides, []string{repository + "/README.md"}) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, path, string(text))
		})
	}
}

// serverAddress returns a free one. A server that a page leaves running is stopped by its serve.pid.
func serverAddress(t *testing.T, folder string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	t.Cleanup(func() {
		text, _ := os.ReadFile(filepath.Join(folder, "serve.pid"))
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			if server, err := os.FindProcess(pid); err == nil {
				_ = server.Kill()
				time.Sleep(200 * time.Millisecond) // it is no child of ours to wait for
			}
		}
	})
	return listener.Addr().String()
}

// A page's console blocks run in one folder, which holds the examples. Where a block
// shows a command's output, the output must be that.
func TestConsoleBlocksInTheDocsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		folder := t.TempDir()
		if err := os.CopyFS(folder+"/examples", os.DirFS(repository+"/examples")); err != nil {
			t.Fatal(err)
		}
		text = strings.ReplaceAll(text, "localhost:7420", serverAddress(t, folder))
		if strings.Contains(text, "$ lakeweir follow kafka://localhost:9092") {
			text = strings.ReplaceAll(text, "localhost:9092", exampleKafka(t))
		}
		for _, block := range regexp.MustCompile("(?s)```console(\n.*?)```").FindAllStringSubmatch(text, -1) {
			for _, step := range strings.Split(strings.ReplaceAll(block[1], "\\\n", ""), "\n$ ")[1:] {
				line, shown, _ := strings.Cut(step, "\n")
				var failure strings.Builder
				command := exec.CommandContext(t.Context(), "sh", "-c", line)
				command.Dir, command.Stderr = folder, &failure
				got, err := command.Output()
				if err != nil && strings.Contains(failure.String(), "without cgo") {
					continue
				}
				if shown = strings.TrimSpace(shown); err != nil || shown != "" && strings.TrimSpace(string(got)) != shown {
					t.Fatalf("$ %s\n%s%s%v\nwant:\n%s", line, got, &failure, err, shown)
				}
			}
		}
	})
}

// checkFlags covers the commands that need a server or a file which the docs only name.
func checkFlags(t *testing.T, text string) {
	quoted := regexp.MustCompile(`'[^']*'|"[^"]*"| #.*`)
	for _, line := range regexp.MustCompile(`(?m)^ *(?:\$ )?lakeweir ([a-z].*)`).FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		first, _, _ := strings.Cut(quoted.ReplaceAllString(line[1], " text"), " | ")
		words := strings.Fields(first)
		command, _, err := new(app).rootCommand().Find(words)
		if err != nil {
			t.Errorf("%s: %v", line[0], err)
			continue
		}
		for _, word := range words {
			name, _, _ := strings.Cut(word, "=")
			if name, isFlag := strings.CutPrefix(name, "--"); isFlag && name != "help" && command.Flag(name) == nil {
				t.Errorf("%s: there is no flag --%s", line[0], name)
			}
		}
	}
}

func TestCommandsAndLinksInTheDocsExist(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
			checkFlags(t, block[1])
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestEveryCommandHasExamplesThatExist(t *testing.T) {
	eachCommand(new(app).rootCommand(), func(command *cobra.Command) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		checkFlags(t, command.Example)
	})
}
