r"""Nicks with half a surrogate pair, which JSON can carry but UTF-8, and so a journal, cannot.

Inside the bot such a half is spelt out, as in `\ud83d`. The server gets back what it sent.
"""

import re

_UNSAFE = re.compile(r"[\ud800-\udfff]|\\(?=u(?:d[89a-f][0-9a-f]{2}|005c))")
_SPELT_OUT = re.compile(r"\\u(d[89a-f][0-9a-f]{2}|005c)")


def ours(nick: str) -> str:
    if nick.isascii() and "\\" not in nick:
        return nick
    return _UNSAFE.sub(lambda found: rf"\u{ord(found[0]):04x}", nick)


def servers(nick: str) -> str:
    return _SPELT_OUT.sub(lambda found: chr(int(found[1], 16)), nick)
