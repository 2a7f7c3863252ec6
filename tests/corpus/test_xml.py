from datetime import UTC, datetime

import pytest

from erisk_bot.corpus import read_corpus
from erisk_runs.core.writing import Writing
from erisk_runs.support.errors import InputError
from tests.corpus.samples import held, xml


def test_fields_are_read_by_tag_and_sorted_by_date(file):
    path = file(
        "subject1.xml",
        "<INDIVIDUAL><WRITING><TEXT> new </TEXT><DATE> 2016-01-01 00:00:00 </DATE></WRITING>"
        "<WRITING><DATE>2015-01-01 00:00:00</DATE><TEXT/><TITLE> old </TITLE></WRITING>"
        "<WRITING><DATE> </DATE><TEXT> </TEXT><SCORE>3</SCORE></WRITING></INDIVIDUAL>",
    )
    corpus = read_corpus([path])
    assert corpus.users[0].writings == (
        Writing("subject1", 0, datetime(2015, 1, 1, tzinfo=UTC), "old", ""),
        Writing("subject1", 1, None, "", ""),
        Writing("subject1", 2, datetime(2016, 1, 1, tzinfo=UTC), "", "new"),
    )
    assert "<SCORE>" in corpus.notes[0]
    assert corpus.notes[1] == "writings with no date, kept in file order (1): subject1"


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("R&D & more &amp; more", "R&D & more & more"),
        ("I <3 you, 1 < 2 > 0 ]]> end", None),
        ("a <b>bold</b> word", None),
        ("a <!-- remark --> and <?this?> too", None),
        ("<TITLE>pasted</TITLE> page", None),
        ("don #39;t  amp; &nbsp; &#0; &#xD83D; &#233;", "don #39;t  amp; &nbsp; &#0; &#xD83D; é"),
        ("bell\x07and\x00nul\uffffend", "bell and nul end"),
        ("<![CDATA[a & <b>]]> & c", "a & <b> & c"),
        ("&lt; &gt;", "< >"),
    ],
)
def test_text_survives_whole(file, written, read):
    corpus = read_corpus([file("s.xml", xml("s", "before", written, "after &amp; on"))])
    assert held(corpus) == {"s": (None, ["before", read or written, "after & on"])}


def test_a_declared_encoding_is_honoured_in_a_file_that_needs_mending(file):
    content = '<?xml version="1.0" encoding="ISO-8859-1"?>' + xml("s", "café & té")
    assert held(read_corpus([file("s.xml", content.encode("latin-1"))]))["s"][1] == ["café & té"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xml("s", "a", "b")[:-30], "line 1.: the XML is broken or cut short"),
        (xml("s", "a", "b").replace("</TEXT>", "", 1), "line 8: the XML is broken"),
        (xml("s", "a</TEXT><TEXT>b"), "line 3: .* more than one <TEXT>"),
        (xml("s", "a").replace("2015-03-01", "someday"), "line 3: cannot read 'someday"),
        ("<INDIVIDUAL><WRITING><BODY>a</BODY></WRITING></INDIVIDUAL>", "neither <TEXT> nor"),
        (xml("s", "café").encode("latin-1"), "not UTF-8"),
        ("<html/>", "no <INDIVIDUAL>"),
        ('<!DOCTYPE x [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + xml("s", "&b;"), "never expanded"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(file, content, cause):
    with pytest.raises(InputError, match=rf"s\.xml.*{cause}"):
        read_corpus([file("s.xml", content)])
