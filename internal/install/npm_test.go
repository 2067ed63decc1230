//go:build unix

package install_test

import (
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/frockhost/frockhost/internal/charset"
	"github.com/frockhost/frockhost/internal/install"
	"github.com/frockhost/frockhost/internal/install/installtest"
)

type (
	fields = map[string]any
	table  = map[string]string
)

var greeter = install.Spec{Registry: install.NPM, Name: "greeter"}

func nodeServerWith(more fields) installtest.Package {
	p := installtest.NodeServer("greeter", "1.0.0", "hello")
	maps.Copy(p.Fields, more)
	return p
}

func library(name, version string, more fields) installtest.Package {
	return installtest.Package{Name: name, Version: version, Fields: more, Files: table{"index.js": "// " + version + "\n"}}
}

func TestNoScriptOfAnNPMPackageRuns(t *testing.T) {
	r, ran := start(t, "npm"), t.TempDir()
	mark := func(name string) string { return "touch " + filepath.Join(ran, name) }
	// A package's own node-gyp comes before npm's, which would compile.
	gyp, native := library("node-gyp", "1.0.0", fields{"bin": table{"node-gyp": "gyp"}}), library("native", "1.0.0", fields{"dependencies": table{"node-gyp": "1"}})
	gyp.Files["gyp"], native.Files["binding.gyp"] = "#!/bin/sh\n"+mark("gyp"), "{}"
	r.Publish(gyp, native, nodeServerWith(fields{"dependencies": table{"native": "1"}, "scripts": table{
		"preinstall": mark("preinstall"), "install": mark("install"), "postinstall": mark("postinstall"),
	}}))
	t.Setenv("npm_config_ignore_scripts", "false")
	t.Setenv("npm_config_dangerously_allow_all_scripts", "true")

	dir, server := create(t, greeter)
	wantText(t, strings.Join(server.Notes, "\n"), "install scripts of greeter, native were not run")
	fresh := clone(t, dir)
	write(t, filepath.Join(fresh, "package.json"), strings.Replace(read(dir, "package.json"), "{", `{"scripts": {"prepare": "`+mark("prepare")+`"},`, 1))
	wantText(t, strings.Join(must(reinstall(t, fresh)).Notes, "\n"), "were not run")
	if names(ran) != "" {
		t.Fatalf("these ran: %s", names(ran))
	}

	if out, err := run(t, fresh, "npm", "ci"); names(ran) != "gyp install postinstall preinstall prepare" {
		t.Errorf("npm itself ran %q: %v\n%s", names(ran), err, out)
	}
}

func TestTheUsersNPMSettingsChooseTheRegistryAndTheProjectsDoNot(t *testing.T) {
	first := start(t, "npm")
	mirror, projects := installtest.Start(t), installtest.Start(t)
	for _, r := range []*installtest.Registry{first, mirror} {
		r.Publish(library("peer", "1.0.0", nil), nodeServerWith(fields{"peerDependencies": table{"peer": "1"}}))
	}
	dir, _ := create(t, greeter)

	fresh := clone(t, dir)
	for _, folder := range []string{fresh, filepath.Dir(fresh)} {
		write(t, filepath.Join(folder, ".npmrc"), "registry="+projects.URL()+"/npm/\n")
	}
	write(t, filepath.Join(fresh, "..", "package.json"), `{"workspaces": ["*"]}`)
	t.Chdir(fresh)
	mirror.Setenv()
	if err := errors.Join(os.Unsetenv("npm_config_registry"), os.Unsetenv("npm_config_globalconfig")); err != nil {
		t.Fatal(err)
	}
	// The registry is in the machine's settings.
	t.Setenv("npm_config_prefix", t.TempDir())
	write(t, filepath.Join(os.Getenv("npm_config_prefix"), "etc", "npmrc"), "registry="+mirror.URL()+"/npm/\n")
	write(t, os.Getenv("npm_config_userconfig"), "omit=peer\nbin-links=false\ninstall-strategy=nested\numask=0177\n")
	must(reinstall(t, fresh))
	wantSameFiles(t, dir, fresh)
	if projects.Requests() > 0 || mirror.Requests() == 0 {
		t.Fatalf("the project's registry got %d requests, and the user's %d", projects.Requests(), mirror.Requests())
	}

	if out, _ := run(t, filepath.Dir(fresh), "npm", "view", "greeter"); projects.Requests() == 0 {
		t.Errorf("npm itself ignored the project's settings:\n%s", out)
	}
}

func TestALockThatCouldRunCodeIsRefusedBeforeNPMStarts(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	const hash = `"integrity": "sha512-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"`
	for entry, want := range (table{
		`"node_modules/a": {"version": "1.0.0", "resolved": "git+ssh://git@example.com/a.git#abc", ` + hash + `}`: `"node_modules/a" is a git dependency`,
		`"node_modules/a": {"version": "1.0.0", "resolved": "file:a.tgz", ` + hash + `}`:                          "is a local file",
		`"node_modules/a": {"version": "1.0.0", "resolved": "https://example.com/a.tgz", ` + hash + `}`:           "comes from a URL",
		`"node_modules/a": {"resolved": "../a", "link": true}`:                                                    "is a link",
		`"node_modules/../../a": {"version": "1.0.0", ` + hash + `}`:                                              "is a link or a local folder",
		`"node_modules/a": {"version": "user/repo", ` + hash + `}`:                                                "has no exact name and version",
		`"node_modules/a": {"name": "../b", "version": "1.0.0", ` + hash + `}`:                                    "has no exact name and version",
		`"node_modules/a": {"version": "1.0.0"}`:                                                                  "has no integrity hash",
		`"node_modules/a": {"version": "1.0.0", "integrity": "md5-AAAA"}`:                                         "has no integrity hash",
		`"node_modules/a": {"version": "1.0.0", "inBundle": true}`:                                                "has no integrity hash",
		`<<<<<<< HEAD`: "merge conflict",
		`"` + strings.Repeat("node_modules/a/", 99) + `node_modules/a": {"version": "1.0.0", ` + hash + `}`: "is nested too deeply",
		// This one is sound, so the install gets as far as looking for npm.
		`"node_modules/a": {"version": "1.0.0", "resolved": "https://mirror.example.com/npm/a/-/a-1.0.0.tgz", ` + hash + `}`: "npm is needed",
	}) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "package-lock.json"), charset.Mark+`{"lockfileVersion": 3, "packages": {"": {"dependencies": {"a": "1"}},`+"\r\n"+entry+`}}`)
		_, err := reinstall(t, dir)
		wantError(t, err, want)
		if names(dir) != "package-lock.json" {
			t.Errorf("the folder holds %s", names(dir))
		}
	}
}

func TestAPackageThatDependsOnGitIsRefused(t *testing.T) {
	r, repository, bin := start(t, "npm"), t.TempDir(), filepath.Join(t.TempDir(), "bin")
	write(t, filepath.Join(bin, "git"), "#!/bin/sh\ntouch "+filepath.Join(repository, "cloned")+"\nexit 1\n")
	t.Setenv("npm_config_git", filepath.Join(bin, "git"))
	r.Publish(nodeServerWith(fields{"dependencies": table{"helper": "git+file://" + repository}}))
	_, err := install.Create(t.Context(), filepath.Join(t.TempDir(), "a"), greeter)
	wantError(t, err, "only a registry's packages are installed")
	if names(repository) != "" {
		t.Fatal("git ran")
	}
	if out, _ := run(t, t.TempDir(), "npm", "install", "--ignore-scripts", "--allow-git=all", "--prefix=.", "greeter"); names(repository) != "cloned" {
		t.Errorf("npm itself ran no git:\n%s", out)
	}
}

func TestAPackageThatDependsOnAURLIsRefusedAndRunsNothing(t *testing.T) {
	r, ran := start(t, "npm"), t.TempDir()
	script := "touch " + filepath.Join(ran, "script")
	r.Publish(library("other", "1.0.0", fields{"scripts": table{"prepare": script, "install": script}}),
		nodeServerWith(fields{"dependencies": table{"helper": r.URL() + "/helper.tgz"}}))
	r.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		req.URL.Path = strings.Replace(req.URL.Path, "/helper.tgz", "/npm/other/-/other-1.0.0.tgz", 1)
		return false
	})
	project := t.TempDir()
	_, err := install.Create(t.Context(), filepath.Join(project, "a"), greeter)
	wantError(t, err, "registry's packages")
	if left := names(ran) + names(project); left != "" {
		t.Errorf("the install left %s", left)
	}
}

// publishTangle publishes a server with each kind of dependency that npm treats in a way of its own.
func publishTangle(r *installtest.Registry) {
	bundler := library("bundler", "1.0.0", fields{"dependencies": table{"inner": "1"}, "bundleDependencies": []string{"inner"}})
	bundler.Files["node_modules/inner/package.json"] = `{"name": "inner", "version": "1.0.0", "bin": {"inner": "cli.js"}}`
	bundler.Files["node_modules/inner/cli.js"] = "#!/usr/bin/env node\n"
	r.Publish(bundler, library("shared", "1.0.0", nil), library("shared", "2.0.0", nil), library("mac-helper", "1.0.0", nil),
		library("@old/user", "1.0.0", fields{"dependencies": table{"shared": "1"}, "bin": table{"old": "index.js"}}),
		library("on-mac", "1.0.0", fields{"os": []string{"darwin"}, "cpu": []string{"arm64"}, "dependencies": table{"mac-helper": "1"}}),
		library("on-linux", "1.0.0", fields{"os": []string{"linux"}}),
		library("on-musl", "1.0.0", fields{"os": []string{"linux"}, "libc": []string{"musl"}}),
		nodeServerWith(fields{
			"dependencies":         table{"shared": "2", "@old/user": "1", "alias": "npm:shared@1", "bundler": "1"},
			"optionalDependencies": table{"on-mac": "1", "on-linux": "1", "on-musl": "1"},
		}))
}

func TestTheFilesAreThoseOfNPMItselfOnEachPlatform(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test compares with an install for Linux")
	}
	publishTangle(start(t, "npm"))
	dir, _ := create(t, greeter)
	byHand := clone(t, dir)
	if out, err := run(t, byHand, "npm", "ci", "--ignore-scripts"); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantSameFiles(t, dir, byHand)
	if deps := must(install.Locked(byHand)); deps.Due() || !deps.PerPlatform() {
		t.Errorf("after npm ci, Due is %t and PerPlatform is %t", deps.Due(), deps.PerPlatform())
	}

	mac := t.TempDir()
	if err := must(install.Locked(dir)).InstallFor(t.Context(), mac, install.Platform{OS: "darwin", Arch: "arm64"}); err != nil {
		t.Fatal(err)
	}
	if got := names(mac, "node_modules"); got != ".bin @old alias bundler greeter mac-helper on-mac shared" {
		t.Errorf("a Mac gets %s", got)
	}
}

func TestAnOptionalPackageIsNotLeftToChance(t *testing.T) {
	r := start(t, "npm")
	r.Publish(library("extra", "1.0.0", fields{"engines": table{"node": ">=999"}}),
		nodeServerWith(fields{"optionalDependencies": table{"extra": "1"}, "engines": table{"node": ">=998"}, "os": []string{"!win32"}}))
	dir, server := create(t, greeter)
	wantText(t, names(dir, "node_modules"), "extra")
	wantText(t, strings.Join(server.Notes, "\n"), "greeter@1.0.0 asks for Node.js >=998, and this is v")

	err := must(install.Locked(dir)).InstallFor(t.Context(), t.TempDir(), install.Platform{OS: "windows", Arch: "amd64"})
	if _, ok := errors.AsType[*install.UnsupportedError](err); !ok {
		t.Errorf("Windows got %v", err)
	}

	r.Setenv()
	r.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.Path, "extra-1.0.0.tgz") {
			return false
		}
		w.Write([]byte("not what was locked"))
		return true
	})
	fresh := clone(t, dir)
	before := names(fresh)
	_, err = reinstall(t, fresh)
	wantError(t, err, "not the one that was locked")
	if names(fresh) != before {
		t.Errorf("the folder holds %s", names(fresh))
	}
}

func TestTheProgramIsChosenAsNPXChoosesIt(t *testing.T) {
	r := start(t, "npm")
	several := func(name string, bins table) installtest.Package {
		return installtest.Package{Name: name, Version: "1.0.0", Tag: "next", Fields: fields{"bin": bins},
			Files: table{"a.js": "#!/usr/bin/env node\r\n", "b.js": "#!/usr/bin/env -S node --no-warnings\n"}}
	}
	r.Publish(several("@team/named", table{"first": "b.js", "named": "./a.js"}), several("vague", table{"one": "a.js", "two": "b.js"}))
	_, server := create(t, must(install.Parse("npm:@team/named@next")))
	if got := strings.Join(server.Command, " "); got != "node node_modules/@team/named/a.js" {
		t.Errorf("the command is %s", got)
	}
	_, server = create(t, install.Spec{Registry: install.NPM, Name: "@team/named", With: []string{"vague@1"}, Bin: "two"})
	if got := strings.Join(server.Command, " "); got != "node_modules/vague/b.js" {
		t.Errorf("the command is %s", got)
	}
	_, err := install.Create(t.Context(), filepath.Join(t.TempDir(), "a"), install.Spec{Registry: install.NPM, Name: "vague"})
	wantError(t, err, `["one" "two"]`, "--bin")
}

func TestFilesFromAnotherLockAreReplacedAndEditsAreKept(t *testing.T) {
	r := start(t, "npm")
	r.Publish(installtest.NodeServer("greeter", "1.0.0"), installtest.NodeServer("greeter", "2.0.0"))
	old, _ := create(t, must(install.Parse("npm:greeter@1.0.0")))
	dir, server := create(t, greeter)
	locks := []string{read(old, "package-lock.json"), read(dir, "package-lock.json")}
	edited := filepath.Join("node_modules", "greeter", "notes.txt")

	// Several commands start at once after the pull, and a killed one has left its folder.
	write(t, filepath.Join(dir, ".frockhost-installing-1", "files", "half"), "")
	write(t, filepath.Join(dir, "package-lock.json"), locks[0])
	var group errgroup.Group
	for range 4 {
		group.Go(func() error { _, err := reinstall(t, dir); return err })
	}
	if err := group.Wait(); err != nil || names(dir) != names(old) {
		t.Fatalf("the folder holds %s: %v", names(dir), err)
	}
	wantText(t, call(t, dir, server), "greeter 1.0.0")

	write(t, filepath.Join(dir, edited), "mine")
	if deps := must(install.Locked(dir)); deps.Due() || !deps.Edited(t.Context()) {
		t.Errorf("after an edit, Due is %t and Edited is %t", deps.Due(), deps.Edited(t.Context()))
	}
	write(t, filepath.Join(dir, "package-lock.json"), locks[1])
	if kept := must(reinstall(t, dir)).Kept; read(kept, edited) != "mine" || read(kept, ".gitignore") != "*\n" {
		t.Errorf("%s holds %s", kept, names(kept))
	}
	wantText(t, call(t, dir, server), "greeter 2.0.0")
}

func TestFilesOfUnknownOriginAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "node_modules", "a", "index.js"), "")
	const lock = `{"lockfileVersion": 3, "packages": {"": {}, "node_modules/a": {"version": "2.0.0", "integrity": "sha1-AAAAAAAAAAAAAAAAAAAAAAAAAAA="}}}`
	write(t, filepath.Join(dir, "package-lock.json"), lock)
	if must(install.Locked(dir)).Due() {
		t.Error("files that npm has no record of are due")
	}
	write(t, filepath.Join(dir, "node_modules", ".package-lock.json"), `{"packages": {"node_modules/a": {"version": "1.0.0"}}}`)
	if !must(install.Locked(dir)).Due() {
		t.Error("files that npm installed from another lock are not due")
	}
	write(t, filepath.Join(dir, "package-lock.json"), `{"lockfileVersion": 1}`)
	if must(install.Locked(dir)).Due() {
		t.Error("files are due although only the user can install them")
	}
}
