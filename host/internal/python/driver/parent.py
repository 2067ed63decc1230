"""The interpreter's first process. It forks a child for each cell, and runs no cell itself.

Its standard input is a socket on which the host gives it orders. It passes the host a socket to one child at a time,
and only when it has killed the child before. One more child is always forked ahead, so that no cell waits for a fork.

Most of a cell's cost is the pages that its process touches, since each is mapped or copied afresh after a fork. So all
that can be built here is, and the driver uses the thin modules below socket and signal.
"""

import _signal
import _socket
import binascii
import gc
import os
import struct

import frockhost_cell

INTERRUPT, REPLACE = b"i", b"r"
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
INSTRUCTION_SIZE = 8


class Seal:
    """A seccomp filter that takes the rights to fork, to signal and to lock files from a child."""

    def __init__(self, instructions):
        import ctypes  # An unconfined interpreter has no filter, and does without ctypes.

        self._instructions = ctypes.create_string_buffer(instructions)
        self._program = struct.pack("HP", len(instructions) // INSTRUCTION_SIZE, ctypes.addressof(self._instructions))
        self._prctl = ctypes.CDLL(None).prctl
        self._prctl.argtypes = (ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p)

    def apply(self):
        if self._prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, self._program) != 0:
            raise OSError("the seccomp filter was refused")


def fork(cell, seal):
    """Starts a child that waits for a job. Returns its id, and the host's end of its socket."""
    hosts, childs = _socket.socketpair()
    pid = os.fork()
    if pid != 0:
        childs.close()
        return pid, hosts
    try:
        hosts.close()
        # The child opens the device anew, since the flags and locks of an inherited open file would outlive it.
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):  # This closes the parent's socket and its standard error.
            os.dup2(null, stream)
        os.close(null)
        os.dup2(childs.fileno(), cell.channel.fd)
        childs.close()
        if seal:
            seal.apply()
        cell.main()
    finally:
        os._exit(1)  # A child must never return to the parent's loop.


def reap(pid):
    """Waits for a child to end, and returns its exit code as a shell gives it."""
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return code if code >= 0 else 128 - code


def main(encoded_filter):
    seal = encoded_filter and Seal(binascii.a2b_base64(encoded_filter))
    host = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, 0)
    cell = frockhost_cell.prepare(os.open(os.devnull, os.O_RDWR))
    gc.freeze()  # A collection in a child would otherwise copy every page that holds one of the parent's objects.

    running, order = None, REPLACE
    spare, end = fork(cell, seal)
    while order == REPLACE:
        host.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", end.fileno()))])
        end.close()  # This comes before the next fork, so that no child holds another's socket.
        killed, running = running, spare
        spare, end = fork(cell, seal)
        if killed:
            reap(killed)
        while (order := host.recv(1)) == INTERRUPT:
            os.kill(running, frockhost_cell.STOP)
        os.kill(running, _signal.SIGKILL)
    os.kill(spare, _signal.SIGKILL)
    reap(spare)
    os._exit(reap(running))
