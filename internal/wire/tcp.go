package wire

// The methods of the tcp binding.
const (
	MethodTCPDial     = "tcp.dial"
	MethodTCPRead     = "tcp.read"
	MethodTCPWrite    = "tcp.write"
	MethodTCPShutdown = "tcp.shutdown"
	MethodTCPClose    = "tcp.close"
)

const (
	// MaxTCPData is the most that one read or write carries.
	MaxTCPData = 64 << 10
	// MaxTunnels is how many connections a process may have. With a read and a write waiting on each,
	// they hold 36 MiB of inFlight, so its other requests still go through.
	MaxTunnels = 64
)
