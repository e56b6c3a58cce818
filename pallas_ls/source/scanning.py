"""Finds where statements begin and end in text that may not parse."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from pallas_ls.source.grammar import BOM, parse_statements
from pallas_ls.source.limits import MOST_RECOVERY
from pallas_ls.source.text import LINE_END

_STRING = "|".join(
    [
        *(rf"{q * 3}(?:[^{q}\\]++|\\[\s\S]|{q}(?!{q}{q}))*+{q * 3}" for q in "\"'"),
        *(rf"{q}(?!{q}{q})(?:[^{q}\\\r\n]++|\\\r\n|\\[\s\S])*+{q}" for q in "\"'"),
    ]
)
TOKEN = re.compile(
    rf"(?P<comment>#[^\r\n]*)|(?P<string>{_STRING})|(?P<unclosed>['\"][^\r\n]*)"
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<joiner>\\(?:\r\n?|\n))|(?P<newline>\r\n?|\n|\Z)"
)
_NEXT_CODE = re.compile(rf"(?:[ \t\f{BOM}]*+(?:#[^\r\n]*+)?(?:\r\n?|\n|\Z))*+([ \t\f{BOM}]*+)")
_NEVER_IN_BRACKETS = re.compile(r"[ \t]*(?:def|class|return|import|while|with|try|raise|assert)\b")
_KEYWORD = re.compile(
    r"@|(?:async\s+)?(def|class|if|elif|else|for|while|with|try|except|finally)\b"
    r"|match\b(?=[\s\S]*:\Z)"
)
# What comes before or after the quotes that open a string, and seldom those that close one.
_OPENING_QUOTES = re.compile(r"(?::\s*[\r\n]\s*|[=(] ?)[rfb]{0,2}(?:\"\"\"|''')\Z")
# What a statement that starts with the keyword needs before it, in order to parse alone.
_LEAD_IN = {
    "elif": "if 1: 1\n",
    "else": "if 1: 1\n",
    "except": "try: 1\n",
    "finally": "try: 1\n",
    "case": "match 1:\n ",
}


@dataclass
class Line:
    """A logical line: a simple statement, a decorator, or the header of a compound statement."""

    row_start: int
    start: int
    end: int  # Before any trailing comment.
    indent: str
    code: str
    parses: bool
    reach: int  # How far the search for its end went.

    @property
    def keyword(self) -> str:
        return keyword_of(self.code)

    @property
    def wants_body(self) -> bool:
        if self.parses:
            return self.code.endswith(":")
        return self.keyword not in ("", "@") or self.code.endswith(":")


def logical_lines(text: str, offset: int) -> Iterator[Line]:
    """From `offset`, which is the start of a row outside any string or bracket.

    Past the limit on recovery, it ends early.
    """
    scanned = 0
    while scanned <= MOST_RECOVERY:
        row_start, start, indent = _next_code(text, offset)
        if start == len(text):
            return
        end, closed = _scan(text, start)
        reach = end
        joined = text[_row_end(text, start) - 1] == "\\"
        if not closed or (joined and not parses_alone(text[start:end].rstrip())):
            end = _end_by_indentation(text, start, indent)
        code = text[start:end].rstrip() or text[start:end]
        reach = max(reach, end)
        yield Line(row_start, start, start + len(code), indent, code, parses_alone(code), reach)
        offset, scanned = _row_end(text, end), scanned + reach - row_start


def next_statement(text: str, offset: int) -> int:
    """The next row that starts outside every bracket and string."""
    depth = 0
    for token in TOKEN.finditer(text, offset):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth <= 0 and LINE_END.fullmatch(token[0]):
            return token.end()
    return len(text)


def keyword_of(code: str) -> str:
    if re.match(r"case\b(?!\s*=)", code) and ":" in code and parse_statements(code) is None:
        return "case"  # Only a keyword where it cannot be a name.
    match = _KEYWORD.match(code)
    return (match[1] or match[0]) if match else ""


@lru_cache(maxsize=2048)
def parses_alone(code: str) -> bool:
    keyword = keyword_of(code)
    if keyword == "@":
        code += "\ndef f(): 1"
    elif code.endswith(":"):
        code += "\n case 1: 1" if keyword == "match" else " 1" if keyword else ":"
    if keyword == "try":
        code += "\nfinally: 1"
    return parse_statements(_LEAD_IN.get(keyword, "") + code) is not None


def width(indent: str) -> int:
    return len(indent.expandtabs())


def _next_code(text: str, offset: int) -> tuple[int, int, str]:
    """The start of the next row with code, the start of that code, and its indent."""
    match = _NEXT_CODE.match(text, offset)
    assert match
    return match.start(1), match.end(), match[1].rpartition("\f")[2].replace(BOM, "")


def _row_end(text: str, offset: int) -> int:
    match = LINE_END.search(text, offset)
    return match.start() if match else len(text)


def _scan(text: str, start: int, one_row: bool = False) -> tuple[int, bool]:
    """Where the code ends by Python's rules, and whether all that it opens is closed there."""
    depth, comment = 0, None
    for token in TOKEN.finditer(text, start):
        kind = token.lastgroup
        if kind == "open":
            depth += 1
        elif kind == "close":
            depth -= 1
        elif kind == "comment":
            comment = token.start()
        elif kind == "unclosed" or (kind == "string" and _is_runaway(text, token)):
            return _row_end(text, token.start()), False
        elif kind == "joiner":
            if one_row or _NEVER_IN_BRACKETS.match(text, token.end()):
                return token.start() + 1, False
        elif kind == "newline":
            if depth <= 0 or one_row or not token[0] or _NEVER_IN_BRACKETS.match(text, token.end()):
                return token.start() if comment is None else comment, depth == 0
            comment = None
    raise AssertionError("the end of the text is a token")


def _is_runaway(text: str, string: re.Match[str]) -> bool:
    """Whether half-typed triple quotes have paired up with those that open a later string."""
    quotes, end = string[0][:3], string.end()
    if quotes not in ('"""', "'''") or not LINE_END.search(string[0]):
        return False
    opens = _OPENING_QUOTES.search(string[0][-200:]) or text[end : end + 1].isupper()
    if not opens:
        return False
    places = _places_of(quotes, text)
    return (len(places) - bisect_left(places, string.start())) % 2 == 1


@lru_cache(maxsize=2)
def _places_of(quotes: str, text: str) -> list[int]:
    return [match.start() for match in re.finditer(quotes, text)]


def _end_by_indentation(text: str, start: int, indent: str) -> int:
    """Where a statement that leaves something open was probably meant to end."""
    end = _scan(text, start, one_row=True)[0]
    is_header = keyword_of(text[start:end]) not in ("", "@")
    following: list[tuple[int, int]] = []  # The width of each row's indent, and the row's end.
    while not (is_header and not following and text[start:end].rstrip().endswith(":")):
        _, code, own = _next_code(text, _row_end(text, following[-1][1] if following else end))
        if code == len(text):
            break
        row_end = _scan(text, code, one_row=True)[0]
        if width(own) > width(indent):
            following.append((width(own), row_end))
        elif text[code] in ")]}":
            end, following = row_end, []
        else:
            break
    # The least indented rows under a header are its body.
    body = min((depth for depth, _ in following), default=0) if is_header else 0
    for depth, row_end in following:
        if depth <= body:
            break
        end = row_end
    return end
