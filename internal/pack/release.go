package pack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/frockhost/frockhost/internal/composition"
	"github.com/frockhost/frockhost/internal/oci"
	"github.com/frockhost/frockhost/manifest"
)

// releasePlatforms are those that frockhost itself is released for. They are the default for a package, and do not
// depend on this machine, so that neither does a release's digest.
var releasePlatforms = []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64", "windows/amd64"}

// A Release is a package that is built for publishing. The blob store holds all of its files.
type Release struct {
	// Code is what runs on this machine. Its platform need not be one of the release's.
	composition.Code
	Files oci.Artifact
	// Tag is the tag to push the release under.
	Tag string
}

// Release builds the folder m for platforms, or for the default ones if there are none. The tag may be empty for the
// package's version.
func (p *Packer) Release(ctx context.Context, m composition.Member, tag string, platforms []string) (*Release, error) {
	j := &job{Packer: p, member: m}
	r, err := folderSource{j}.release(ctx, tag, platforms)
	return r, j.asProblem(err)
}

func (s folderSource) release(ctx context.Context, tag string, platforms []string) (*Release, error) {
	m, err := s.sourceManifest()
	if err != nil {
		return nil, err
	}
	r := &Release{Tag: cmp.Or(tag, versionTag(m))}
	if !tagFits(r.Tag, m.Version) {
		return nil, problem(fmt.Sprintf("the tag %s names another version than the package's, which is %s", r.Tag, m.Version),
			"No lock would accept it. Leave the tag out, or change the version in "+manifest.FileName+" and in the code.")
	}
	r.Code, _, err = s.fromManifest(ctx, m)
	if err != nil {
		return nil, err
	}
	r.Files.Manifest = oci.File{Digest: m.Hash(), Size: int64(len(m.Canonical()))}
	r.Files.Programs, err = s.releasePrograms(ctx, r.Code, platforms)
	return r, err
}

// releasePrograms stores the program of each platform. Of the default platforms it leaves out those that a server's
// dependencies do not exist for.
func (j *job) releasePrograms(ctx context.Context, here composition.Code, asked []string) (map[string]oci.File, error) {
	platforms, err := j.platformsToRelease(here.Manifest.Runtime, asked)
	if err != nil {
		return nil, err
	}
	programs := map[string]oci.File{}
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(platforms))) {
		program, err := j.releaseProgram(ctx, here, platform)
		if len(asked) == 0 && j.leavesOut(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		programs[platform] = program
	}
	return programs, nil
}

// versionTag returns the tag of m's version. A tag cannot hold the plus that comes before build metadata.
func versionTag(m *manifest.Manifest) string { return strings.ReplaceAll(m.Version, "+", "_") }

// platformsToRelease returns the keys of a release's programs.
func (j *job) platformsToRelease(rt manifest.Runtime, asked []string) ([]string, error) {
	portable := j.portable(rt)
	if portable && len(asked) > 0 {
		j.warn("it is the same on every platform, so the list of platforms has no effect")
	}
	switch {
	case rt.IsRemote():
		return nil, nil
	case portable:
		return []string{composition.AnyPlatform}, nil
	case rt.Kind == manifest.RuntimeExec:
		return j.prebuiltPlatforms(rt, asked)
	case len(asked) == 0:
		return releasePlatforms, nil
	}
	return asked, nil
}

// prebuiltPlatforms defaults to the platforms that the folder has a program for. The program that runs here cannot
// also be another platform's.
func (j *job) prebuiltPlatforms(rt manifest.Runtime, asked []string) ([]string, error) {
	isOurs := func(platform string) bool {
		return platform != thisPlatform && entryFor(rt.Entry, platform) == entryFor(rt.Entry, thisPlatform)
	}
	if i := slices.IndexFunc(asked, isOurs); i >= 0 {
		return nil, problem(fmt.Sprintf("%q is the program for %s, so it cannot be the one for %s", entryFor(rt.Entry, thisPlatform), thisPlatform, asked[i]),
			`Keep a program for each platform, and set runtime.entry to a path such as "bin/${os}-${arch}/plugin".`)
	}
	if len(asked) > 0 {
		return asked, nil
	}
	return slices.DeleteFunc(append([]string{thisPlatform}, releasePlatforms...), func(platform string) bool {
		_, _, err := locate(j.member.Dir, entryFor(rt.Entry, platform))
		return err != nil || isOurs(platform)
	}), nil
}

// releaseProgram stores the program for a platform. For this one it is here's, so what is tried is what is pushed.
func (j *job) releaseProgram(ctx context.Context, here composition.Code, platform string) (oci.File, error) {
	d := here.Artifact
	if platform != thisPlatform && platform != composition.AnyPlatform {
		a, err := j.produce(ctx, here.Manifest.Runtime, platform)
		if err != nil {
			return oci.File{}, err
		}
		defer a.close()
		d = a.digest
		if err := j.storeBlob("artifact", d, a.content); err != nil {
			return oci.File{}, err
		}
	}
	stored, err := j.Blobs.OpenUnchecked(d)
	if err != nil {
		return oci.File{}, err
	}
	defer stored.Close()
	size, err := stored.Seek(0, io.SeekEnd)
	return oci.File{Digest: d, Size: size}, err
}

// Push uploads a release to a repository, and returns its digest. Unless overwrite is set, it refuses to move the tag
// of a version. The tag is set last, so a push that fails leaves it as it was.
func (p *Packer) Push(ctx context.Context, r *Release, repository string, overwrite bool) (manifest.Digest, error) {
	j := &job{Packer: p, member: composition.Member{Source: r.Source}, id: r.Manifest.ID}
	registry, err := j.registry()
	if err != nil {
		return "", j.asProblem(err)
	}
	listing, err := r.Files.Encode(r.Manifest)
	if err == nil {
		err = upload{j, registry, repository, r, listing, overwrite}.run(ctx)
	}
	return manifest.Sum(listing), j.asProblem(err)
}

// An upload is one push of a release.
type upload struct {
	*job
	to         oci.Registry
	repository string
	release    *Release
	listing    []byte // listing is the OCI manifest.
	overwrite  bool
}

func (u upload) run(ctx context.Context) error {
	// Some registries refuse questions about a repository until it holds a blob. So the tag is looked at twice: first
	// to keep a release that is refused on this machine, and then to be sure.
	if taken, _ := u.tagIsTaken(ctx); taken {
		return u.refusal()
	}
	if err := u.pushFiles(ctx); err != nil {
		return err
	}
	switch taken, err := u.tagIsTaken(ctx); {
	case err != nil:
		return err
	case taken:
		return u.refusal()
	}
	return u.to.PushManifest(ctx, u.repository, u.release.Tag, u.listing)
}

// tagIsTaken reports whether the tag must not move, and leads to other content.
func (u upload) tagIsTaken(ctx context.Context) (bool, error) {
	tag := u.release.Tag
	if u.overwrite || VersionOf(tag) == nil && tag != versionTag(u.release.Manifest) {
		return false, nil
	}
	now, err := u.to.Resolve(ctx, u.repository, tag)
	if errors.Is(err, oci.ErrNotFound) {
		return false, nil
	}
	return err == nil && now != manifest.Sum(u.listing), err
}

func (u upload) refusal() error {
	return problem(fmt.Sprintf("%s:%s is already published, with other content", u.repository, u.release.Tag),
		"Locks pin what it names now. Give the package a new version, or to move the tag anyway, add --overwrite.")
}

func (u upload) pushFiles(ctx context.Context) error {
	config := strings.NewReader(oci.EmptyConfig)
	if err := u.to.PushBlob(ctx, u.repository, manifest.Sum([]byte(oci.EmptyConfig)), io.NewSectionReader(config, 0, config.Size())); err != nil {
		return err
	}
	for name, file := range u.release.Files.Named(u.release.Manifest) {
		if err := u.pushFile(ctx, name, file); err != nil {
			return err
		}
	}
	return nil
}

func (u upload) pushFile(ctx context.Context, name string, file oci.File) error {
	stored, err := u.Blobs.Open(file.Digest)
	if err != nil {
		return err
	}
	defer stored.Close()
	u.progress(fmt.Sprintf("pushing %s (%s)", name, sizeInWords(file.Size)))
	return u.to.PushBlob(ctx, u.repository, file.Digest, io.NewSectionReader(stored, 0, file.Size))
}
