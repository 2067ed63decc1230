package host

import (
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/mount"
	"github.com/frockhost/frockhost/host/internal/pipeline"
	"github.com/frockhost/frockhost/host/internal/state"
)

// The types in this file are what a host tells its user. Each is declared, with its fields, in the package that fills it in.

type (
	// A MountError lists, in its field Failures, every failure of a composition that did not mount.
	MountError = failure.MountError
	// A Failure is one reason why a package did not mount. It has the Package, Version and Source, the Phase,
	// a Message and Diagnostics. Its String method is safe for a terminal.
	Failure = failure.Failure
	// A Warning is something that works but deserves a look. It has a Message, Diagnostics and perhaps a Package.
	// Its String method is safe for a terminal.
	Warning = failure.Warning
	// A Package describes a mounted package, with its tools, its hooks and its grants in plain words.
	Package = mount.Package
	// A Notice is something that a host's user should be shown: its Kind, Package and Text. See [Host.Subscribe].
	Notice = mount.Notice
	// A StoreProblem says why the database of a state folder does not work. It is zero if the database works.
	StoreProblem = state.StoreProblem

	// A Trace holds functions that are told what a [Host] does, for metrics: CallStarted, CallDone, HookFailed
	// and Restarted. Any may be nil. They are called concurrently, and must be quick. Reloads are told to [Host.Subscribe].
	Trace = pipeline.Trace
	// CallInfo tells a [Trace] which tool is called, and whether the call is nested or speculative.
	CallInfo = pipeline.CallInfo
	// A CallOutcome tells a [Trace] how a call ended, and how long it took.
	CallOutcome = pipeline.CallOutcome
)

// A Phase is a stage of mounting a package. Later releases may add phases.
type Phase = failure.Phase

// The phases, in order.
const (
	// PhaseResolve checks the code against the lock, and the package against the composition.
	PhaseResolve = failure.Resolve
	// PhaseMount starts the process and completes the handshake.
	PhaseMount = failure.Mount
	// PhaseHealth checks what the process reports against its manifest.
	PhaseHealth = failure.Health
)

// A NoticeKind says what a [Notice] is about. Later releases may add kinds.
type NoticeKind = mount.NoticeKind

const (
	// NoticeChanged means that new runs may see other tools than before.
	NoticeChanged = mount.NoticeChanged
	// NoticeProblem means that the host is not serving what the composition and the lock say.
	NoticeProblem = mount.NoticeProblem
	// NoticeMessage is a package's message to the user.
	NoticeMessage = mount.NoticeMessage
)

// A Denier is a step of the pipeline that can deny a call. Later releases may add steps.
type Denier = pipeline.Denier

// The deniers, in the order in which they are asked.
const (
	DeniedByAdmission = pipeline.DeniedByAdmission
	DeniedByPolicy    = pipeline.DeniedByPolicy
	DeniedByHook      = pipeline.DeniedByHook
	DeniedByUser      = pipeline.DeniedByUser
)

// A GenerationStatus says how a generation last fared.
type GenerationStatus = state.Status

const (
	// GenerationPending means that no host's mount of the generation has had an outcome yet.
	GenerationPending = state.Pending
	// GenerationActive means that the generation was the last of its composition to mount. It need not be running.
	GenerationActive = state.Active
	// GenerationSuperseded means that the generation was active until another one mounted.
	GenerationSuperseded = state.Superseded
	// GenerationFailed means that the generation did not mount the last time that it was tried.
	GenerationFailed = state.Failed
	// GenerationQuarantined means that the generation has failed three times in a row, and is not tried until it is cleared.
	GenerationQuarantined = state.Quarantined
	// GenerationReplaced marks no whole generation, but the pins that one update replaced. [Revert] takes its id.
	GenerationReplaced = state.Replaced
)

// A GenerationOrigin says what first brought a generation about. Later releases may add origins.
type GenerationOrigin = state.Origin

// The origins of a generation.
const (
	OriginStart    = state.OriginStart
	OriginReload   = state.OriginReload
	OriginFallback = state.OriginFallback
	OriginRevert   = state.OriginRevert
	OriginUpdate   = state.OriginUpdate
)
