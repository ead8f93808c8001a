"""The message table against the code. tests/unit/analyze/test_lang.c checks the rows themselves."""

import functools
import re
import unicodedata

from harness import ROOT
from messages import TABLE, arguments_of, rows, strings_of

SOURCES = [
    path
    for layer in ("analyze", "cli", "convert", "core")
    for path in (ROOT / layer).rglob("*.[ch]")
    if path != TABLE
]
# Which argument of each is the message.
PRINTERS = {
    "HB_N": 0,
    "hb_tr": 1,
    "hb_word": 1,
    "hb_paragraph": 2,
    "hb_line": 2,
    "hb_put_text": 1,
    "hb_put_note": 1,
}
STORERS = {"hb_say": 1, "hb_site_text": 1}
GLUE = ("%s:", "%s.", "%s %s", "%s %d")
# These share the helpers, and belong to commands that speak only English.
OTHER_COMMANDS = ("collectives", "comparison", "triage")


@functools.cache
def literals():
    """A sentence may also be used without its full stop, or the space before it."""
    found = {text for path in SOURCES for text in strings_of(path) if text}
    sentences = {text for text in found if re.search(r"\w\.$", text)}
    return found | {text[:-1] for text in sentences} | {text.lstrip() for text in sentences}


@functools.cache
def formats():
    """Each as the parts around its %s, the most telling first."""
    split = [text.split("%s") for text in literals() if "%s" in text]
    telling = [p for p in split if re.search("[a-z]{2}", "".join(p)) or "%s".join(p) in GLUE]
    return sorted(telling, key=lambda parts: (-len("".join(parts)), parts))


def filling(parts, text):
    """The strings of the code that make text when they are put between the parts, or None."""
    if len(parts) == 1:
        return set() if text == parts[0] else None
    if not text.startswith(parts[0]):
        return None
    rest = text[len(parts[0]) :]
    for end in range(len(rest) + 1):
        others = filling(parts[1:], rest[end:]) if rest.startswith(parts[1], end) else None
        if others is not None and (rest[:end] in ("", "%s") or origins(rest[:end])):
            return others | origins(rest[:end])
    return None


@functools.cache
def origins(text):
    """The strings of the code that text is made of: itself, or a format and its fixed arguments."""
    if text in literals():
        return {text}
    for parts in formats():
        if text.startswith(parts[0]) and text.endswith(parts[-1]):
            arguments = filling(parts, text)
            if arguments is not None:
                return {"%s".join(parts)} | arguments
    return set()


def messages(places):
    return {
        text
        for path in SOURCES
        if not any(command in str(path.relative_to(ROOT)) for command in OTHER_COMMANDS)
        for text in arguments_of(path, places)
        if re.search("[A-Za-z]", re.sub(r"%[-\d.*]*z?[a-z]", "", text))
    }


def test_no_row_is_unused():
    printed, stored = rows()
    unused = [*(printed.keys() - literals()), *(each for each in stored if not origins(each))]
    assert not unused, "\n".join(["messages.c has rows that the code does not say:", *unused])


def test_every_message_has_a_row():
    printed, stored = rows()
    in_stored = set().union(*map(origins, stored))
    assert len(messages(PRINTERS)) > 100 and len(messages(STORERS)) > 50
    lacking = (messages(PRINTERS) - printed.keys() | messages(STORERS)) - in_stored
    assert not lacking, "\n".join(["messages.c lacks rows for:", *sorted(lacking)])


def test_terminals_agree_on_the_width_of_every_character():
    """Curly quotes, dashes and the like are narrow on some and wide on others."""
    characters = {c for table in rows() for en, zh in table.items() for c in set(zh) - set(en)}
    assert {unicodedata.east_asian_width(c) for c in characters} == {"Na", "W", "F"}
