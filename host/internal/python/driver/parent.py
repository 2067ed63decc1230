"""The interpreter's first process. It forks a child for each cell, and runs no cell itself.

Its standard input is a socket on which the host gives it orders. It passes the host a socket to one child at a time,
and only when the child before is dead. One more child is always forked ahead, so that no cell waits for a fork.
"""

import binascii
import gc
import os
import signal
import socket
import struct
import sys

import frockhost_cell

INTERRUPT = b"i"
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
INSTRUCTION_SIZE = 8


class Seal:
    """A seccomp filter that takes the rights to fork and to signal from a child."""

    def __init__(self, instructions):
        import ctypes  # An unconfined interpreter has no filter, and does without ctypes.

        self._instructions = ctypes.create_string_buffer(instructions)
        self._program = struct.pack("HP", len(instructions) // INSTRUCTION_SIZE, ctypes.addressof(self._instructions))
        self._prctl = ctypes.CDLL(None).prctl
        self._prctl.argtypes = (ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p)

    def apply(self):
        if self._prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, self._program) != 0:
            raise OSError("the seccomp filter was refused")


def fork(seal, null):
    """Starts a child that waits for a job. Returns its id, and the host's end of its socket."""
    hosts, childs = socket.socketpair()
    pid = os.fork()
    if pid != 0:
        childs.close()
        return pid, hosts
    try:
        hosts.close()
        for stream in range(3):  # This closes the parent's socket and its standard error.
            os.dup2(null, stream)
        if seal:
            seal.apply()
        frockhost_cell.main(childs)
    finally:
        os._exit(1)  # A child must never return to the parent's loop.


def reap(pid):
    """Kills a child, and returns its exit code as a shell gives it."""
    os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return code if code >= 0 else 128 - code


def main(encoded_filter):
    seal = encoded_filter and Seal(binascii.a2b_base64(encoded_filter))
    host = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, sys.stdin.fileno())
    null = os.open(os.devnull, os.O_RDWR)
    frockhost_cell.prepare()
    gc.freeze()  # A collection in a child would otherwise copy every page that holds one of the parent's objects.

    spare, end = fork(seal, null)
    code = 0
    while True:
        # The socket is closed before the next fork, so that no child holds another's.
        with end:
            socket.send_fds(host, [bytes([code])], [end.fileno()])
        running = spare
        spare, end = fork(seal, null)
        while (order := host.recv(1)) == INTERRUPT:
            os.kill(running, frockhost_cell.STOP)
        code = reap(running)
        if not order:  # The host is gone.
            reap(spare)
            return
