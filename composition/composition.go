// Package composition holds what a program that embeds the host needs of a composition file, in which an
// operator says which packages run, what each may touch, and the policy that their tools are called under.
//
// Most programs only pass the file's path to host.Open, and look for an [*Error]. A program can also check
// a file without running anything: [Load] reads it, [LoadLock] reads its lock, and the file's Plan method
// checks it against the packages' manifests.
//
// Values are not changed once they are returned, so they are safe for concurrent use. The slices and maps
// within them are shared: do not modify them.
package composition

import "github.com/frockhost/frockhost/internal/composition"

// FileName is the usual name of a composition file.
const FileName = composition.FileName

type (
	// A File is a valid composition file.
	File = composition.File
	// An Error says why a composition file is unreadable or invalid. Its Faults are in the file's order.
	Error = composition.Error
	// A Fault is one thing that is wrong with a file. It has a Position and a Message.
	Fault = composition.Fault
	// A Position names a File, and a Line and a Column in it that count from 1.
	Position = composition.Position
	// A WorkspaceGrant gives a package access to the folder at Path. See host.WrappedServer.
	WorkspaceGrant = composition.WorkspaceGrant
	// An HTTPGrant lets a package send requests to a Host. See host.WrappedServer.
	HTTPGrant = composition.HTTPGrant

	// Code is what one package's Source was built to: its Manifest, and the digest of its program, the Artifact.
	Code = composition.Code
	// A Plan is the result of checking a composition file against its packages' manifests. It lists the Packages
	// that can mount, the Problems and the Warnings.
	Plan = composition.Plan
	// A Problem keeps a package from mounting or, as a warning, deserves a look. A bundler may return one.
	Problem = composition.Problem //nolint:errname // A problem is a warning as often as it is an error.

	// A Lock pins the code of a composition's packages.
	Lock = composition.Lock
	// A Pin is one package's entry in a lock.
	Pin = composition.Pin
	// An Origin is the Revision, a digest or a commit, that the pin of a fetched package was made from, and the Ref
	// that led there.
	Origin = composition.Origin
	// Build records how a package's program was made: the version of the build settings (Recipe), and that of Go or
	// of the JavaScript Bundler. See host.Options.Bundler.
	Build = composition.Build
)

// Load reads the composition file at path. It refuses a file that a package has written to, until the user
// has saved it again. Every error is an [*Error].
func Load(path string) (*File, error) { return composition.Load(path) }

// Parse reads data, YAML or JSON, as the composition file at path. Every error is an [*Error].
func Parse(path string, data []byte) (*File, error) { return composition.Parse(path, data) }

// LoadLock reads the lock at path. If there is none, the error wraps [io/fs.ErrNotExist].
func LoadLock(path string) (*Lock, error) { return composition.LoadLock(path) }
