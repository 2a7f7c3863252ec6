"""Small corpus files, spelt as the organisers spell them."""


def xml(nick, *texts, first_day=1):
    writings = "".join(
        f"<WRITING>\n\t<TITLE>  </TITLE>\n\t<DATE> 2015-03-{day:02} 18:22:05 </DATE>\n"
        f"\t<INFO> reddit post </INFO>\n\t<TEXT> {text} </TEXT>\n</WRITING>\n"
        for day, text in enumerate(texts, first_day)
    )
    return f"<INDIVIDUAL>\n<ID>{nick}</ID>\n{writings}</INDIVIDUAL>\n"


def pair(prefix="", word="text"):
    """A corpus of one positive user and one control."""
    return {
        f"{prefix}data/subject1.xml": xml("subject1", f"{word} a"),
        f"{prefix}data/subject2.xml": xml("subject2", f"{word} b"),
        f"{prefix}risk_golden_truth.txt": "subject1 1\nsubject2 0\n",
    }


def held(corpus):
    return {user.nick: (user.label, [w.text for w in user.writings]) for user in corpus.users}


PAIR = {"subject1": (1, ["text a"]), "subject2": (0, ["text b"])}
