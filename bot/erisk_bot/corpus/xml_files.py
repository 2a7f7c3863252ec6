"""The XML histories of 2017-2024, which often are not well-formed."""

import re
from collections.abc import Iterator

from lxml import etree

from erisk_bot.corpus.layout import nick_in
from erisk_bot.corpus.notes import Notes
from erisk_bot.corpus.part import Draft
from erisk_bot.formats.dates import date_parser
from erisk_bot.formats.files import File
from erisk_runs.errors import InputError
from erisk_runs.writing import tidy

_TAGS = {"ID", "WRITING", "TITLE", "DATE", "INFO", "TEXT"}
# A field never reaches past its writing, so a lost end tag cannot swallow the next one.
_FIELD = re.compile(rb"(<(TITLE|TEXT|INFO)>)((?:[^<]++|<(?!/?WRITING>))*?)(</\2>)")
_MARKUP = re.compile(
    rb"<!\[CDATA\[.*?]]>|&(?:amp|lt|gt|quot|apos|#(\d{1,7})|#x([\da-fA-F]{1,6}));|[&<>]", re.DOTALL
)
_ESCAPES = {b"&": b"&amp;", b"<": b"&lt;", b">": b"&gt;"}
_FORBIDDEN = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


def read_xml(file: File, notes: Notes) -> Iterator[tuple[str, list[Draft]]]:
    """Each user in the file, with their writings in the file's order."""
    people = list(_parse(file, notes).iter("INDIVIDUAL"))
    if not people:
        raise InputError(f"{file.place} has no <INDIVIDUAL>, so it is not a user's history")
    for person in people:
        nick = tidy(person.findtext("ID")) or nick_in(file.name)
        _note_unread({child.tag for child in person}, file, notes)
        yield nick, _drafts(file, list(person.iter("WRITING")), notes)


def _drafts(file: File, elements: list[etree._Element], notes: Notes) -> list[Draft]:
    writings = [{child.tag: child.text for child in element} for element in elements]
    _note_unread(set().union(*writings), file, notes)
    parse_date = date_parser(fields.get("DATE") for fields in writings)
    drafts = []
    for element, fields in zip(elements, writings, strict=True):
        try:
            if "TEXT" not in fields and "TITLE" not in fields:
                raise InputError("this <WRITING> has neither <TEXT> nor <TITLE>")
            if len(fields) < len(element) and element.xpath("TEXT[2] | TITLE[2]"):
                raise InputError("this <WRITING> has more than one <TEXT> or <TITLE>")
            date = parse_date(fields.get("DATE"))
        except InputError as error:
            raise InputError(f"{file.place}, line {element.sourceline}: {error}") from None
        drafts.append(Draft(date, tidy(fields.get("TITLE")), tidy(fields.get("TEXT"))))
    return drafts


def _note_unread(tags: set[str], file: File, notes: Notes) -> None:
    for tag in sorted(tag for tag in tags - _TAGS if isinstance(tag, str)):  # a comment's is not
        notes.add(f"files with a <{tag}> element, whose own text is not read", [str(file.name)])


def _parse(file: File, notes: Notes) -> etree._Element:
    data = file.read()
    if b"<!ENTITY" in data.partition(b"<INDIVIDUAL")[0]:
        raise InputError(
            f"{file.place} declares XML entities, which are never expanded; remove them"
        )
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(data, parser)
        if _with_markup(root) is None:
            return root
    except etree.XMLSyntaxError:
        pass
    try:
        root = etree.fromstring(_mend(data), parser)
    except etree.XMLSyntaxError as error:
        if "encoding" in error.msg.lower():
            cause = "this is not UTF-8 text; save it as UTF-8"
        else:
            cause = f"the XML is broken or cut short ({error.msg.rpartition(', line')[0]})"
        raise InputError(f"{file.place}, line {error.lineno}: {cause}") from None
    if (field := _with_markup(root)) is not None:
        raise InputError(f"{file.place}, line {field.sourceline}: write each < in a text as &lt;")
    notes.add("files that are not plain XML, read with their text whole", [str(file.name)])
    return root


def _with_markup(root: etree._Element) -> etree._Element | None:
    """A field of which the parser took some for tags, comments or entities."""
    return next(filter(len, root.iter("TITLE", "TEXT")), None)


def _mend(data: bytes) -> bytes:
    """Makes whatever stands inside a field mean itself."""
    data = _FORBIDDEN.sub(b" ", data.lstrip())
    return _FIELD.sub(lambda field: field[1] + _MARKUP.sub(_escape, field[3]) + field[4], data)


def _escape(markup: re.Match[bytes]) -> bytes:
    if markup[1] or markup[2]:
        code = int(markup[1]) if markup[1] else int(markup[2], 16)
        allowed = 32 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0xFFFF < code < 0x110000
        return markup[0] if allowed or code in (9, 10, 13) else b"&amp;" + markup[0][1:]
    return _ESCAPES.get(markup[0], markup[0])
