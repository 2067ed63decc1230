"""Finds what a shadow may run of a cell that the model is still writing.

Python runs a cell from top to bottom, so text that is yet to come cannot change what happens before control first reaches
that text. The prefix is therefore cut after its last whole statement, and a call to HALT is put wherever more could be
written: at the end of every block that is still open, and in a `finally` for every `try` that is. So a loop whose body may
grow stops in its first round, and an `if` that is not taken stops where its `else` would be.

One pass over the text proposes the cut, and `ast` has the last word. A wrong cut costs at most a wasted read.
"""

import ast
import re

# HALT names the function that ends a shadow. Whoever runs the statements must define it.
HALT = "__halt__"

_CLAUSES = ("elif", "else", "except", "finally", "case")

# Strings, comments and joined lines can hold any character. The last string of a prefix may lack its end.
_OPAQUE = re.compile(
    r"""(?P<blank> \#[^\n]* | \\\n | \\\Z )
      | (?P<three> \"{3} | '{3} ) (?: \\. | [^\\] )*? (?: (?P=three) | \\?\Z )
      | (?P<one> ["'] ) (?: \\. | [^\\\n] )*? (?: (?P=one) | (?=\n) | \\?\Z )""",
    re.VERBOSE | re.DOTALL,
)
_MARK = re.compile(r"[][(){};\n]")
_HEAD = re.compile(r"(\s*)(\w*)")


def whole_statements(prefix):
    """Returns the statements that a shadow may run of prefix, or raises SyntaxError."""
    source = cut(prefix)
    if "tools" not in source:  # The statements can call nothing, so they are not worth running.
        return []
    return ast.parse(source).body


def cut(prefix):
    """Returns the whole statements of prefix, with their open blocks closed by calls to HALT."""
    prefix = prefix.replace("\r\n", "\n").replace("\r", "\n")
    at, same_line, open_blocks = 0, False, ()
    blocks, starts_line, decorated = (), True, False
    for start, text, end in _statements(prefix):
        written = text.strip()
        if written and starts_line:
            indent, word = _HEAD.match(text).groups()
            blocks = _enter(blocks, indent, word)
            # The start of a new statement shows that those before it are whole, and closes the blocks deeper than it.
            if not decorated and not _may_be_clause(word, growing=not end and text == indent + word):
                at, same_line, open_blocks = start, False, blocks[:-1] + ((indent, ""),)
            decorated = written.startswith("@")
        if written and end and not decorated and not written.endswith(":"):
            at, same_line, open_blocks = start + len(text) + 1, end == ";", blocks
        starts_line = end == "\n"
    return prefix[:at] + (f" {HALT}()\n" if same_line else "") + _closing(open_blocks)


def _statements(prefix):
    """Splits prefix at each `;` and newline outside brackets, and yields each part's offset, text and end.

    The last part's end is "". In the text, comments are blanked and strings are filled with quotes.
    """
    text = _OPAQUE.sub(lambda m: (" " if m["blank"] else '"') * len(m[0]), prefix)
    start = depth = 0
    for mark in _MARK.finditer(text):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        elif depth == 0:
            yield start, text[start : mark.start()], mark[0]
            start = mark.end()
    yield start, text[start:], ""


def _enter(blocks, indent, word):
    """Returns the blocks that are open at a line which starts with indent and word.

    A block is its indent and the first word of its latest line, and the outermost comes first. An `else` keeps the word
    of the clause before it, which tells whether it belongs to a `try`.
    """
    outer = tuple(block for block in blocks if len(block[0]) < len(indent))
    if word == "else" and len(outer) < len(blocks):
        word = blocks[len(outer)][1]
    return outer + ((indent, word),)


def _may_be_clause(word, growing):
    """Reports whether a line that starts with word may continue the compound statement above it."""
    return any(clause.startswith(word) if growing else clause == word for clause in _CLAUSES)


def _closing(blocks):
    """Returns the lines that end the open blocks, from the innermost out."""
    lines = []
    for depth, (indent, word) in reversed(list(enumerate(blocks))):
        if word in ("try", "except"):
            lines.append(f"{indent}finally: {HALT}()\n")
        if depth == 0 or blocks[depth - 1][1] != "match":  # Only a `case` may stand directly in a `match`.
            lines.append(f"{indent}{HALT}()\n")
    return "".join(lines)
