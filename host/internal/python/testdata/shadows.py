"""Runs each prefix of a JSON list on the standard input as a shadow, and prints where it was cut and what it called."""

import ast
import json
import sys

sys.path.insert(0, "driver")
import prefix


class Halted(BaseException):
    pass


class Shadow:
    def __init__(self):
        self.calls, self.halted = [], False

    def echo(self, value):
        if not self.halted:  # A real shadow's process is gone by now, whatever the cell catches.
            self.calls.append(str(value))
        return value

    def halt(self):
        self.halted = True
        raise Halted


def outcome(code):
    shadow, error = Shadow(), ""
    try:
        statements = prefix.whole_statements(code)
        exec(compile(ast.Module(statements, []), "<cell>", "exec"), {"tools": shadow, prefix.HALT: shadow.halt})
    except SyntaxError as e:
        error = str(e)
    except Halted:
        pass
    return {"cut": prefix.cut(code).replace(prefix.HALT + "()", "HALT"), "calls": shadow.calls, "error": error}


json.dump([outcome(code) for code in json.load(sys.stdin)], sys.stdout)
