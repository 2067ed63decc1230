"""Answers each line, which is a cell and its start in JSON, with what is wrong with the start's cut. It runs no cell."""

import ast
import json
import sys
import warnings

sys.path.insert(0, "driver")
import prefix


def parsed(code):
    try:
        return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def fault(cell, start):
    cut = prefix.cut(start)
    whole, early = parsed(cell), parsed(cut)
    if not whole or not early or prefix.HALT in cell:
        return ""
    if ast.unparse(early.pop()) != prefix.HALT + "()":
        return f"{cut!r} does not end by halting"
    for i, statement in enumerate(early):
        if prefix.HALT in ast.dump(statement):
            break
        # A compound statement may yet get another clause, and the halt after it stands for that.
        if i == len(early) - 1 and hasattr(statement, "orelse"):
            break
        if i >= len(whole) or ast.dump(statement) != ast.dump(whole[i]):
            return f"statement {i + 1} of {cut!r} is not the cell's"
    return ""


warnings.simplefilter("ignore")
for line in sys.stdin:
    print(json.dumps(fault(*json.loads(line))), flush=True)
