"""The message table, and the strings of the C sources, read without compiling them."""

import functools
import re

from harness import ROOT

TABLE = ROOT / "analyze" / "report" / "messages.c"
STRING = r'"(?:[^"\\\n]|\\.)*"'
PIECE = rf"{STRING}|PRI[du]\d\d"
TOKEN = re.compile(
    rf"/\*.*?\*/|'(?:[^'\\]|\\.)*'|(?P<text>{STRING}(?:[\s\\]*(?:{PIECE}))*)|\w+|[(),]", re.S
)


def text_of(literal):
    pieces = re.findall(PIECE, literal)
    return "".join(piece[1:-1] if piece[0] == '"' else piece[3] for piece in pieces)


@functools.cache
def tokens_of(path):
    """Pairs of whether it is a string, and its text."""
    return [
        (True, text_of(match["text"])) if match["text"] else (False, match[0])
        for match in TOKEN.finditer(path.read_text())
    ]


def strings_of(path):
    return [text for is_string, text in tokens_of(path) if is_string]


def arguments_of(path, places):
    """The strings that are, or are a branch of, argument places[name] of a call of name."""
    calls, previous = [], None
    for is_string, text in tokens_of(path):
        if is_string:
            if calls and places.get(calls[-1][0]) == calls[-1][1]:
                yield text
        elif text == "(":
            calls.append([previous, 0])
        elif text == ")":
            calls.pop()
        elif text == "," and calls:
            calls[-1][1] += 1
        previous = text


@functools.cache
def rows():
    """The printed and the stored rows, each from English to Chinese."""
    tokens = tokens_of(TABLE)
    starts = [tokens.index((False, f"hb_{name}_messages")) for name in ("printed", "stored")]
    parts = tokens[starts[0] : starts[1]], tokens[starts[1] :]
    strings = [[text for is_string, text in part if is_string] for part in parts]
    return [dict(zip(each[::2], each[1::2], strict=True)) for each in strings]
