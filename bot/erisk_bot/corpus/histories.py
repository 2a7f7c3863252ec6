"""The organisers' files: XML (2017-2024), JSON threads (2025-2026) and the server's replies."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from lxml import etree

from erisk_bot.corpus.corpus import Draft, Notes
from erisk_bot.formats.dates import DateParser, date_parser, parse_date
from erisk_bot.formats.files import File, reading
from erisk_bot.formats.values import parse_flag, parse_text, quote
from erisk_runs.core.writing import Message, Thread, Writing, tidy
from erisk_runs.support.errors import InputError, at, some

CHUNK = re.compile(r"chunk[ _-]?(\d+)", re.IGNORECASE)

_TAGS = {"ID", "WRITING", "TITLE", "DATE", "INFO", "TEXT"}
# A field never reaches past its writing, so a lost end tag cannot swallow the next one.
_FIELD = re.compile(rb"(<(TITLE|TEXT|INFO)>)((?:[^<]++|<(?!/?WRITING>))*?)(</\2>)")
_MARKUP = re.compile(
    rb"<!\[CDATA\[.*?]]>|&(?:amp|lt|gt|quot|apos|#(\d{1,7})|#x([\da-fA-F]{1,6}));|[&<>]", re.DOTALL
)
_ESCAPES = {b"&": b"&amp;", b"<": b"&lt;", b">": b"&gt;"}
_FORBIDDEN = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


class Piece(NamedTuple):
    """What one file holds of one user's history."""

    nick: str
    number: int | None  # of the chunk or round; None for a whole history
    drafts: list[Draft]


def unread(place: object, found: str) -> InputError:
    return InputError(
        f"{place} holds no histories in a layout that is read: found {found}. Give the organisers' "
        "XML or JSON files, saved rounds, or a table with a writing a row, such as a .csv file "
        "with the header 'nick,label,date,text' over rows like 'subject1,1,2024-02-01,Hello'"
    )


def read_xml(file: File, notes: Notes) -> Iterator[Piece]:
    """Each user in the file, with their writings in the file's order. It may be ill-formed."""
    root = _parse(file, notes)
    if not (people := list(root.iter("INDIVIDUAL"))):
        raise unread(file.place, f"<{root.tag}>, which has no <INDIVIDUAL>")
    for person in people:
        nick = tidy(person.findtext("ID")) or _nick_in(file.name)
        _note_unread({child.tag for child in person}, file, notes)
        drafts = _drafts(file, list(person.iter("WRITING")), notes)
        yield Piece(nick, _chunk_number(file.name, nick), drafts)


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


def read_round(file: File, notes: Notes) -> Iterator[Piece]:
    """A saved reply of either feed, as a campaign would have played it."""
    from erisk_bot.protocol import wire  # late, since it loads pydantic

    items = _json(file)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise unread(file.place, described(items))
    if len({str(item["number"]) for item in items if item.get("number") is not None}) > 1:
        raise unread(file.place, "writings of several rounds, where a saved reply has one")
    threaded = any("targetSubject" in item for item in items)
    if not (threaded or any("content" in item for item in items)):
        raise unread(file.place, described(items))
    try:
        round = wire.read_round(file.read(), "discussions" if threaded else "writings")
    except wire.Malformed as error:
        raise InputError(f"{file.place}: {error}") from None
    if round:
        if round.number < 0:
            raise InputError(f"{file.place}: its writings have no round's 'number'")
        left_out = len(items) - len(round.writings)
        notes.add("items of a round that are no new writing", [str(file.name)] * left_out)
        yield from (Piece(tidy(w.nick), round.number, [Draft.of(w)]) for w in round.writings)


def read_threads(file: File, notes: Notes) -> Iterator[Piece]:
    """The file's one user, with a writing for each thread in the file's order."""
    nick, records = _nick_in(file.name), _json(file)
    if not isinstance(records, list) or (records and not any(map(_posts, records))):
        raise unread(file.place, described(records))
    dates = date_parser(_dates(records))
    drafts = []
    for number, record in enumerate(records, 1):
        with at(f"{file.place}, thread {number}"):
            thread = parse_thread(record, nick, dates)
        if not any(message.is_target for message in thread.messages):
            notes.add("threads in which no message is the target's", [nick])
        if any(message.author == nick and not message.is_target for message in thread.messages):
            notes.add("threads with a message by the user that is not marked as target", [nick])
        drafts.append(Draft.of(Writing.from_thread(nick, 0, thread)))
    yield Piece(nick, _chunk_number(file.name, nick), drafts)


def parse_thread(record: object, nick: str, dates: DateParser = parse_date) -> Thread:
    posts = _posts(record)
    if not posts:
        raise InputError("expected an object with a 'submission' and a list of 'comments'")
    messages = [_message(post, nick, n == 0, dates) for n, post in enumerate(posts)]
    return Thread(parse_text(posts[0].get("title"), "title"), tuple(messages))


def thread_record(thread: Thread) -> dict[str, object]:
    """What `parse_thread` reads back as the same thread."""

    def common(message: Message) -> dict[str, object]:
        return {
            "user_id": message.author,
            "created_utc": message.date.isoformat() if message.date else None,
            "body": message.text,
            "target": message.is_target,
        }

    opening, *comments = thread.messages
    return {
        "submission": {"submission_id": opening.id, "title": thread.title, **common(opening)},
        "comments": [{"comment_id": c.id, "parent_id": c.parent, **common(c)} for c in comments],
    }


def described(document: object) -> str:
    """The shape of some JSON, without its values."""
    listed = isinstance(document, list) and document
    if isinstance(first := listed[0] if listed else document, dict):
        shape = "a JSON list of objects" if listed else "a JSON object"
        return f"{shape} with the keys {some(map(quote, first), 8)}" if first else shape
    return "JSON that is no list of objects"


def _json(file: File) -> Any:
    with reading(file.place):
        return json.loads(file.read().decode("utf-8-sig"), strict=False)


def _nick_in(name: PurePosixPath) -> str:
    chunked = any(CHUNK.fullmatch(folder.name) for folder in name.parents)
    return re.sub(r"_\d+$", "", name.stem) if chunked else name.stem


def _chunk_number(name: PurePosixPath, nick: str) -> int | None:
    if found := re.fullmatch(rf"{re.escape(nick)}_(\d+)", name.stem, re.IGNORECASE):
        return int(found[1])
    return next((int(found[1]) for p in name.parents if (found := CHUNK.fullmatch(p.name))), None)


def _posts(record: object) -> list[dict[str, Any]]:
    """The opening post and the comments, or nothing if the record has another shape."""
    if not isinstance(record, dict) or not isinstance(record.get("comments") or [], list):
        return []
    posts: list[Any] = [record.get("submission"), *(record.get("comments") or [])]
    return posts if all(isinstance(post, dict) for post in posts) else []


def _dates(records: list[object]) -> Iterator[object]:
    return (post.get("created_utc") for record in records for post in _posts(record))


def _message(post: dict[str, Any], nick: str, opens: bool, dates: DateParser) -> Message:
    author = parse_text(post.get("user_id"), "user_id")
    marked = parse_flag(post.get("target"), "target")
    is_target = author == nick if marked is None else bool(marked)
    return Message(
        id=parse_text(post.get("submission_id" if opens else "comment_id"), "id"),
        author=nick if is_target else sys.intern(author),
        parent=None if opens else parse_text(post.get("parent_id"), "parent_id") or None,
        date=dates(post.get("created_utc")),
        text=parse_text(post.get("body"), "body"),
        is_target=is_target,
    )
