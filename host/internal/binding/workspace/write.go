package workspace

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"sync"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/fsgrant"
	"github.com/frockhost/frockhost/host/internal/secret"
	"github.com/frockhost/frockhost/internal/protect"
	"github.com/frockhost/frockhost/internal/wire"
)

// committing is a lock that makes checking a file's digest and replacing the file one step, among all the packages
// of this process. Other programs take no such lock, so the digest is checked as late as possible.
var committing sync.Mutex

var errChanged = wire.Errorf(wire.CodeConflict, "it has changed since it was read")

// change decodes a write or remove request, and calls do with the place that it names, if the package may
// change that place.
func (s *service) change(use *binding.Use, follow bool, do func(*wire.WorkspaceChange, *place) error) error {
	var req wire.WorkspaceChange
	if err := use.Decode(&req); err != nil {
		return err
	}
	v := s.view(use, fsgrant.Protected(s.env.Latest(), s.env.StateDir, s.env.Private...))
	defer v.close()
	p, err := v.find(string(req.GetPath()), follow)
	if err != nil {
		return err
	}
	defer p.close()
	if !p.root.grant.Write {
		return binding.Deny("%q is in a folder that is granted for reading only; %s", req.GetPath(), p.root.grant.WhyReadOnly)
	}
	if err := p.root.rules.MayReplace(p.path()); err != nil {
		return denied(err)
	}
	return do(&req, p)
}

func (s *service) write(ctx context.Context, use *binding.Use) error {
	return s.change(use, true, func(req *wire.WorkspaceChange, p *place) error {
		if p.info != nil || p.name == "." {
			if err := p.regular(); err != nil {
				return err
			}
		}
		if req.GetOffset() == 0 {
			if err := use.Effect(string(req.GetPath())); err != nil {
				return err
			}
		}
		parts, err := s.uploads.add(use.Call, req)
		if err != nil || req.GetMore() {
			return err
		}
		want := string(req.GetIfDigest())
		if p.info == nil && want != "" && want != wire.WorkspaceAbsent {
			// The package asked to replace a file with a certain digest, but the file is gone. Failing here,
			// before the missing parent folders are made, keeps the refused write from leaving any folder behind.
			return errChanged
		}
		if err := s.refuseNewMask(p, parts); err != nil {
			return err
		}
		if err := p.makeFolders(); err != nil {
			return err
		}
		return p.replace(ctx, parts, want)
	})
}

// refuseNewMask refuses content that would put a secret's mask into a file that does not hold that mask yet. A
// package gets masked text from commands, servers and other tools, and saving such text would overwrite the
// secret's value.
func (s *service) refuseNewMask(p *place, parts [][]byte) error {
	for _, part := range parts {
		name := s.env.Vault.MaskedName(part)
		if name != "" && !p.holds(secret.MaskOf(name)) {
			return binding.Deny("the content holds %s, which stands for a secret and would be saved in its place", secret.MaskOf(name))
		}
	}
	return nil
}

// holds reports whether the file at the place contains text.
func (p *place) holds(text string) bool {
	f, err := p.open()
	if err != nil {
		return false
	}
	defer f.Close()
	return regexp.MustCompile(regexp.QuoteMeta(text)).MatchReader(bufio.NewReader(f))
}

func (s *service) remove(ctx context.Context, use *binding.Use) error {
	return s.change(use, false, func(req *wire.WorkspaceChange, p *place) error {
		if p.info == nil {
			return errNotFound
		}
		if err := use.Effect(string(req.GetPath())); err != nil {
			return err
		}
		return p.commit(ctx, string(req.GetIfDigest()), func() error { return p.dir().Remove(p.name) })
	})
}

func (p *place) makeFolders() error {
	name, missing := p.name, p.missing
	p.missing = nil
	for _, p.name = range missing {
		if err := p.dir().Mkdir(p.name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := p.look(); err != nil {
			return err
		}
		if err := p.enter(); err != nil {
			return err
		}
	}
	p.name = name
	return p.look()
}

func (p *place) replace(ctx context.Context, parts [][]byte, want string) error {
	mode := fs.FileMode(0o666)
	if p.info != nil {
		if err := p.regular(); err != nil {
			return err
		}
		mode = p.info.Mode().Perm()
	}
	temp := ".frockhost-" + rand.Text() + ".tmp"
	f, err := p.dir().OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// Mark sets the extended attribute which records that a package wrote the file. Its error is ignored, since
	// packages must still be able to write on a disk that has no extended attributes.
	_ = protect.Mark(f)
	if p.info != nil {
		err = p.copyMetadata(f)
	}
	for _, part := range parts {
		if err == nil {
			_, err = f.Write(part)
		}
	}
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil {
		err = p.commit(ctx, want, func() error { return p.dir().Rename(temp, p.name) })
	}
	if err != nil {
		_ = p.dir().Remove(temp)
	}
	return err
}

// copyMetadata gives the new file f the extended attributes, the owner and the mode of the file that it will
// replace.
func (p *place) copyMetadata(f *os.File) error {
	mode := p.info.Mode().Perm()
	// The new file is made writable for now, since even its owner cannot set an extended attribute of a read-only
	// file.
	_ = f.Chmod(mode | 0o200)
	// Extended attributes are copied only if the package may open the old file. The owner and the permission bits
	// are copied in either case.
	if old, err := p.open(); err == nil {
		defer old.Close()
		if err := copyAttributes(f, old); err != nil {
			return err
		}
	}
	keepOwner(f, p.info)
	// Setting the mode may fail on a disk that keeps no modes, which does no harm.
	_ = f.Chmod(mode)
	return nil
}

// commit calls change, provided that ctx has not ended and that the file has the digest want. An empty want
// accepts any content.
func (p *place) commit(ctx context.Context, want string, change func() error) error {
	committing.Lock()
	defer committing.Unlock()
	if want != "" {
		if digest, err := p.digest(ctx); err != nil {
			return err
		} else if digest != want {
			return errChanged
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return change()
}

func (p *place) digest(ctx context.Context) (string, error) {
	if err := p.look(); err != nil || p.info == nil {
		return wire.WorkspaceAbsent, err
	}
	f, err := p.open()
	if err != nil {
		return "", err
	}
	defer f.Close()
	// Closing the file stops the hashing when the call ends, so that a huge file cannot keep the committing
	// lock held.
	defer context.AfterFunc(ctx, func() { f.Close() })()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), err
}
