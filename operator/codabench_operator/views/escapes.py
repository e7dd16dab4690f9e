"""Escapes for untrusted text, such as names, messages and score keys, so that it cannot act on a terminal."""

import re

# A terminal acts on control characters, line separators and bidi overrides, and cannot print surrogates.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, *, keep: str = "") -> str:
    """Escapes every character that a terminal would act on, except those in `keep`."""
    return _CONTROL_CHARACTERS.sub(
        lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text
    )


def one_line(text: str) -> str:
    return plain(text).replace("\n", r"\n").replace("\t", r"\t")


def hanging(text: str, indent: int = 2) -> str:
    """Indents all lines but the first, so that quoted program output cannot imitate the plugin's own."""
    return text.rstrip().replace("\n", "\n" + " " * indent)
