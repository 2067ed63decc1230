"""Lets a cell return from anywhere outside its functions and classes, as a script does in JavaScript.

Such a return becomes a `break` out of each loop around it, and out of one more that holds the rest of the cell. A break
runs `finally` and leaves `with` just as a return does, whereas an exception would be caught, or would roll a transaction
back. The cell also stays a module, whereas in a function its variables would not be global.
"""

import ast

# No cell can spell the names of the variables that are added to it.
_RESULT = "<result>"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOPS = (ast.For, ast.While)


def split(statements):
    """Returns the statements to run, and the expression that then gives the cell's result, or None."""
    last = None
    if statements and isinstance(statements[-1], (ast.Expr, ast.Return)):
        last = statements.pop().value
    first = next((i for i, statement in enumerate(statements) if _returns(statement)), None)
    if first is None:
        return statements, last
    end = last or statements[-1]
    rest = _rewrite(statements[first:] + [ast.copy_location(ast.Return(last), end)], 0)
    loop = _at(statements[first], ast.While(ast.Constant(True), rest, []))
    return statements[:first] + [loop], _at(end, ast.Name(_RESULT, ast.Load()))


def _blocks(statement):
    """Returns the lists of statements that stand directly in statement, and in its scope."""
    if isinstance(statement, _SCOPES):
        return []
    clauses = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    return [getattr(clause, name) for clause in clauses for name in ("body", "orelse", "finalbody") if hasattr(clause, name)]


def _returns(statement):
    return isinstance(statement, ast.Return) or any(_returns(inner) for block in _blocks(statement) for inner in block)


def _rewrite(block, loop):
    """Returns block without its returns. loop is the id of the cell's innermost loop around it, or 0."""
    return [_at(statement, new) for statement in block for new in _replace(statement, loop)]


def _replace(statement, loop):
    if isinstance(statement, ast.Return):
        return [_assign(_RESULT, statement.value or ast.Constant(None)), *_leave(loop)]
    if isinstance(statement, (ast.Break, ast.Continue)) and not loop:
        word = type(statement).__name__.lower()
        raise SyntaxError(f"'{word}' outside loop", ("<cell>", statement.lineno, 0, None))
    if isinstance(statement, ast.Break):
        return [_mark(loop, False), statement]
    if isinstance(statement, _LOOPS):
        # Every way out of a loop sets its flag, since an error in `finally` can undo a return that has set it.
        statement.body = _rewrite(statement.body, id(statement))
        statement.orelse = [_mark(id(statement), False), *_rewrite(statement.orelse, loop)]
        return [statement, ast.If(ast.Name(_flag(id(statement)), ast.Load()), _leave(loop), [])]
    for block in _blocks(statement):
        block[:] = _rewrite(block, loop)
    return [statement]


def _leave(loop):
    return [_mark(loop, True), ast.Break()]


def _flag(loop):
    """Names the variable that tells whether a return is what ended the loop."""
    return f"<returning {loop}>"


def _mark(loop, returning):
    return _assign(_flag(loop), ast.Constant(returning))


def _assign(name, value):
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _at(place, node):
    """Gives the new parts of node the line of place."""
    return ast.fix_missing_locations(ast.copy_location(node, place))
