"""Runs one cell, in a process that ends with it. The messages are those of cell.go.

The cell can change anything here, so nothing here is a guard: the host checks all that it is sent.
"""

import _signal
import _thread
import ast
import builtins
import os
import sys
import time
import types

import frockhost_prefix
import frockhost_returns
import frockhost_sqlite
from frockhost_channel import Channel, Output, text_stream
from frockhost_tools import ToolError, Tools
from frockhost_values import State, encode

FILE = "<cell>"
# The parent sends STOP just before the deadline.
STOP = _signal.SIGUSR1
# An ending holds a result, a state and two errors, so each may take this share of a message.
SHARE = 1 / 5
REHEARSALS = 10


def prepare(null):
    """Returns the Cell that each child inherits. null is the null device, which a child replaces with its socket."""
    os.environ.clear()
    os.environ["TZ"] = "UTC"
    time.tzset()
    sys.meta_path.insert(0, frockhost_sqlite.Finder)
    builtins.exit = builtins.quit = sys.exit
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    for _ in range(REHEARSALS):
        rehearse(null)
    cell = Cell(Channel(null))
    _signal.signal(STOP, cell.stop)
    return cell


def rehearse(null):
    """Runs a cell of the driver's own, which fills Python's caches and specializes the driver's code."""
    cell = Cell(Channel(null))
    cell.begin({"code": "a = 1\n[a]", "state": "{}", "speculative": False, "maxMessage": 1 << 10})
    cell.report(cell.run())


def parse(job):
    """Returns the statements of the job that are to run."""
    if job["speculative"]:
        return frockhost_prefix.whole_statements(job["code"])
    return ast.parse(job["code"], FILE).body


def evaluate(statements, scope):
    """Runs statements, and returns the value of a return, or else of the last if that is an expression."""
    statements, last = frockhost_returns.split(statements)
    # Both parts are compiled first, so that a syntax error comes before any effect.
    body = compile(ast.Module(statements, []), FILE, "exec")
    value = last and compile(ast.Expression(last), FILE, "eval")
    exec(body, scope)
    return value and eval(value, scope)


def line_of(error):
    """Returns the innermost line of the cell that error passed through, or 0."""
    if isinstance(error, SyntaxError) and error.filename == FILE:
        return error.lineno or 0
    line, trace = 0, error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == FILE:
            line = trace.tb_lineno or line
        trace = trace.tb_next
    return line


def message_of(error):
    try:
        detail = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        detail = ""
    return (f"{type(error).__name__}: {detail}" if detail else type(error).__name__)[: 1 << 18] + hint_for(error, detail)


def hint_for(error, detail):
    """Returns the remedy for an error that comes of how cells differ from other Python, or ""."""
    if isinstance(error, (SyntaxError, TypeError)) and "'await'" in detail:
        return "; in Python, tools are called without await"
    if isinstance(error, ModuleNotFoundError):
        return "; a cell has only the standard library"
    if isinstance(error, OSError) and passed_through(error, "multiprocessing."):
        return "; multiprocessing does not work in a cell, so use concurrent.futures.ThreadPoolExecutor"
    if isinstance(error, OSError):
        return "; a cell reaches the outside only through tools"
    return ""


def passed_through(error, package):
    trace = error.__traceback__
    while trace and not str(trace.tb_frame.f_globals.get("__name__")).startswith(package):
        trace = trace.tb_next
    return trace is not None


class Cell:
    def __init__(self, channel):
        self.channel = channel
        self.job = self.state = None
        # The cell is a module of its own, since dataclasses and pickle look a class's module up by its name.
        self.module = types.ModuleType("__main__")
        self.scope = vars(self.module)
        self.scope.update(tools=Tools(channel), ToolError=ToolError)
        self.outputs = Output(channel, "log"), Output(channel, "error")
        self.streams = [text_stream(output) for output in self.outputs]

    def main(self):
        """Serves the host's job, and ends the process."""
        sys.modules["__main__"] = self.module
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__ = self.streams
        evaluate(ast.parse("1").body, {})  # This touches the compiler's pages while no caller is waiting.
        self.channel.await_job()
        self.begin(self.channel.job)
        self.end(self.run())

    def begin(self, job):
        self.job = job
        self.state = State(job["state"])
        if self.job["speculative"]:
            self.scope[frockhost_prefix.HALT] = self.halt

    def run(self):
        """Runs the cell, and returns the members of its ending, each as JSON."""
        ending = {}
        try:
            ending["result"] = self.fit("the result", encode(self.compute(), otherwise=repr), "return only what is needed")
        except MemoryError:
            return {"exhausted": "true"}
        except BaseException as error:
            kind = str(error.kind) if isinstance(error, ToolError) else ""
            ending["error"] = encode({"message": message_of(error), "kind": kind, "line": line_of(error)})
        self.join_threads()
        try:
            changed = "state" in self.scope and self.state.dump(self.scope["state"])
            if changed:
                ending["state"] = self.fit("it", changed, "keep less in it")
        except Exception as error:
            ending["unsaved"] = encode(message_of(error))
        return ending

    def compute(self):
        self.scope["state"] = self.state.load()  # This can fail, since JavaScript may nest more deeply than Python.
        try:
            value = evaluate(parse(self.job), self.scope)
        except SystemExit as request:
            if request.code not in (None, 0):
                raise
            value = None
        self.join_threads()  # A thread may still be filling the value.
        return value

    def join_threads(self):
        """Waits for the cell's threads and executors, as Python does when it exits."""
        if threading := sys.modules.get("threading"):
            threading._shutdown()

    def fit(self, what, text, remedy):
        """Returns text if an ending has room for it. The host's own limits are lower."""
        size = len(text.encode())
        if size > self.job["maxMessage"] * SHARE:
            raise ValueError(f"{what} is {size} bytes of JSON, which is over the limit; {remedy}")
        return text

    def stop(self, _signal, frame):
        """Ends the cell with the line that it has reached. The host supplies the error's message."""
        while frame and frame.f_code.co_filename != FILE:
            frame = frame.f_back
        error = {"message": "the cell was stopped", "line": frame and frame.f_lineno or 0}
        # Another thread sends the ending, since this one may have been interrupted in the middle of a message.
        _thread.start_new_thread(self.end, ({"error": encode(error)},))

    def halt(self):
        """Ends a shadow that has reached code not yet written. Its threads first make their calls."""
        try:
            self.join_threads()
        finally:
            self.end({})

    def end(self, ending):
        self.report(ending)
        os._exit(0)

    def report(self, ending):
        for output in self.outputs:
            output.drain()
        self.channel.send('{"end":{%s}}' % ",".join(f'"{name}":{text}' for name, text in ending.items()))
