package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestArchives(t *testing.T) {
	long := strings.Repeat("é", 120)
	files := []file{{"run", []byte("\x00\r\n"), true}, {"docs/" + long, []byte("text"), false}}
	want := []file{{"top/docs/" + long, []byte("text"), false}, {"top/run", []byte("\x00\r\n"), true}}
	for name, format := range map[string]struct {
		write func(io.Writer, []file) error
		read  func(*testing.T, []byte) []file
	}{"zip": {writeZip, readZip}, "tar.gz": {writeTarGz, readTarGz}} {
		t.Run(name, func(t *testing.T) {
			var first, second bytes.Buffer
			must(t, format.write(&first, inFolder("top", files)))
			must(t, format.write(&second, inFolder("top", []file{files[1], files[0]})))
			if !bytes.Equal(first.Bytes(), second.Bytes()) {
				t.Error("the same files made two different archives")
			}
			if got := format.read(t, first.Bytes()); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func readEntry(t *testing.T, name string, info fs.FileInfo, content io.Reader) file {
	if !info.ModTime().Equal(modified) {
		t.Errorf("%s has the time %v", name, info.ModTime())
	}
	data, err := io.ReadAll(content)
	must(t, err)
	return file{name, data, info.Mode() == 0o755}
}

func readZip(t *testing.T, data []byte) (files []file) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	for _, f := range archive.File {
		content, err := f.Open()
		must(t, err)
		files = append(files, readEntry(t, f.Name, f.FileInfo(), content))
	}
	return files
}

func readTarGz(t *testing.T, data []byte) (files []file) {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		files = append(files, readEntry(t, header.Name, header.FileInfo(), archive))
	}
}

func TestLicencesOfLinkedFolders(t *testing.T) {
	source := fstest.MapFS{
		"License.txt": {}, "NOTICE": {}, "copyright_test.go": {}, "README.md": {},
		"a/LICENSE_V8": {}, "a/b/b.go": {}, "unlinked/LICENSE": {},
	}
	m := module{files: source, packages: []string{"a/b", "a"}}
	files, err := m.licences()
	must(t, err)
	var names []string
	for _, f := range files {
		names = append(names, f.name)
	}
	if want := []string{"License.txt", "NOTICE", "a/LICENSE_V8"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}

	delete(source, "License.txt")
	delete(source, "a/LICENSE_V8")
	if _, err := m.licences(); err == nil {
		t.Error("a module with no licence was accepted")
	}
}

func TestParsePlatforms(t *testing.T) {
	got, err := parsePlatforms("windows/amd64, linux/arm64 linux/arm64")
	must(t, err)
	if want := []platform{{"linux", "arm64"}, {"windows", "amd64"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, list := range []string{"", "linux", "linux/amd64/v3", "../amd64"} {
		if _, err := parsePlatforms(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}
