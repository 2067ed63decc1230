// Dist builds the archives of a release, and their checksums. Run it from the module's root.
//
// An archive depends only on the sources, their commit and the version of Go, so anyone can build it
// again and compare.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	allPlatforms = "darwin/amd64,darwin/arm64,linux/amd64,linux/arm64,windows/amd64"
	command      = "./cmd/frockhost"
	versionFile  = "internal/version/version.go"
	sumsFile     = "SHA256SUMS"
)

func main() {
	platforms := flag.String("platforms", allPlatforms, "a comma-separated `list` of GOOS/GOARCH")
	out := flag.String("out", "dist", "the `folder` to write to")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "dist: unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	if err := release(*platforms, *out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(list, out string) error {
	platforms, err := parsePlatforms(list)
	if err != nil {
		return err
	}
	version, err := readVersion()
	if err != nil {
		return err
	}
	docs, err := readAll(os.DirFS("."), "CHANGELOG.md", "LICENSE", "README.md", "docs")
	if err != nil {
		return err
	}
	// Nothing is written until every archive is built, because a new file in the checkout would make go mark
	// later binaries as modified.
	var (
		outputs []file
		sums    []byte
	)
	for _, p := range platforms {
		fmt.Println("building for", p)
		archive, err := p.archive(version, docs)
		if err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		outputs = append(outputs, archive)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.data), archive.name)
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	for _, f := range append(outputs, file{name: sumsFile, data: sums}) {
		path := filepath.Join(out, f.name)
		if err := os.WriteFile(path, f.data, 0o666); err != nil {
			return err
		}
		fmt.Println("wrote", path)
	}
	return nil
}

var hostVersion = regexp.MustCompile(`(?m)^\s*Host += "([\w.+-]+)"`)

func readVersion() (string, error) {
	source, err := os.ReadFile(versionFile)
	if err != nil {
		return "", fmt.Errorf("%w; run make dist at the root of the checkout", err)
	}
	m := hostVersion.FindSubmatch(source)
	if m == nil {
		return "", errors.New(versionFile + " does not set Host to a version")
	}
	return string(m[1]), nil
}

// readAll returns the named files, and the files in the named folders. It skips hidden ones.
func readAll(root fs.FS, names ...string) (files []file, _ error) {
	for _, name := range names {
		err := fs.WalkDir(root, name, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name()[0] == '.':
				return fs.SkipDir
			case entry.IsDir() || entry.Name()[0] == '.':
				return nil
			}
			data, err := fs.ReadFile(root, path)
			files = append(files, file{name: path, data: data})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

var platformPattern = regexp.MustCompile(`^([a-z0-9]+)/([a-z0-9]+)$`)

// parsePlatforms returns the platforms in a comma-separated list, sorted and without repeats.
func parsePlatforms(list string) (platforms []platform, _ error) {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(names) == 0 {
		return nil, errors.New("-platforms names none; give some of " + allPlatforms)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		m := platformPattern.FindStringSubmatch(name)
		if m == nil {
			return nil, fmt.Errorf("-platforms: %q is not a platform such as linux/amd64", name)
		}
		platforms = append(platforms, platform{m[1], m[2]})
	}
	return platforms, nil
}

func (p platform) archive(version string, docs []file) (file, error) {
	program, suffix, write := "frockhost", ".tar.gz", writeTarGz
	if p.os == "windows" {
		program, suffix, write = "frockhost.exe", ".zip", writeZip
	}
	binary, err := p.build()
	if err != nil {
		return file{}, err
	}
	licences, err := p.licences()
	if err != nil {
		return file{}, err
	}
	folder := strings.Join([]string{"frockhost", version, p.os, p.arch}, "_")
	var archive bytes.Buffer
	err = write(&archive, inFolder(folder, slices.Concat([]file{{program, binary, true}}, docs, licences)))
	return file{name: folder + suffix, data: archive.Bytes()}, err
}

func (p platform) build() ([]byte, error) {
	dir, err := os.MkdirTemp("", "frockhost-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "program")
	if _, err := p.goCommand("build", "-ldflags=-s -w", "-o", path, command); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// goCommand runs go for the platform p. It overrides those of the user's settings that could change the binary.
func (p platform) goCommand(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch, "GOFLAGS=-trimpath", "CGO_ENABLED=0",
		"GOWORK=off", "GOEXPERIMENT=", "GOFIPS140=off", "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}
