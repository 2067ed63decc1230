"""A cell's socket to the host, and the streams that lead what it prints there."""

import _thread
import io
import itertools
import json
import os
from _queue import SimpleQueue

# Entries of the log wait until they have this many bytes, or until another message is sent.
BATCH = 8 << 10
# The host keeps far less of an entry than this, but must see beyond its cut to mask a secret that lies across it.
MAX_ENTRY = 1 << 20


class Channel:
    """Sends messages and matches replies to requests. Any thread may use it."""

    def __init__(self, fd):
        self.fd = fd
        self.job = None
        self._writing = _thread.RLock()  # A finalizer may print while its thread holds the lock.
        self._unsent = bytearray()
        self._ids = itertools.count()
        self._waiting = {}

    def await_job(self):
        """Reads the first line. The host sends nothing after it until it has had a request."""
        line = bytearray()
        while not line.endswith(b"\n"):
            line += os.read(self.fd, 1 << 16) or os._exit(1)
        self.job = json.loads(line.decode())

    def send(self, text, batched=False):
        with self._writing:
            self._unsent += text.encode() + b"\n"
            if not batched or len(self._unsent) >= BATCH:
                data, self._unsent = self._unsent, bytearray()
                while data:
                    del data[: os.write(self.fd, data)]

    def ask(self, members=""):
        """Sends a request that has these members besides its id, and waits for the reply."""
        number = next(self._ids)
        replies = self._waiting[number] = SimpleQueue()
        if number == 0:
            _thread.start_new_thread(self._deliver, ())
        self.send('{"request":{"id":%d%s}}' % (number, members))
        return replies.get()

    def _deliver(self):
        try:
            for line in open(self.fd, "rb", closefd=False):
                reply = json.loads(line)
                self._waiting.pop(reply["id"]).put(reply)
        finally:
            os._exit(1)  # No request could be answered any more.


class Output(io.RawIOBase):
    """Makes an entry of the log from the writes of one thread, up to one that ends a line.

    A text of several lines stays one entry, so that the host can mask a secret that has several.
    """

    def __init__(self, channel, level):
        self._channel = channel
        self._level = level
        self._unfinished = {}

    def writable(self):
        return True

    def write(self, data):
        thread = _thread.get_ident()
        entry = self._unfinished.setdefault(thread, bytearray())
        entry += data
        if entry.endswith(b"\n"):
            del entry[-1]
            self._log(self._unfinished.pop(thread, b""))
        return len(data)

    def drain(self):
        for thread in list(self._unfinished):
            if entry := self._unfinished.pop(thread, None):
                self._log(entry)

    def _log(self, entry):
        text, omitted = json.dumps(entry[:MAX_ENTRY].decode(errors="replace")), max(len(entry) - MAX_ENTRY, 0)
        self._channel.send('{"log":{"level":"%s","text":%s,"omitted":%d}}' % (self._level, text, omitted), batched=True)


def text_stream(output):
    return io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
