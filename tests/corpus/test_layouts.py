import zipfile

import pytest

from erisk_bot.corpus import export, read_corpus, read_truth, summarise
from erisk_bot.corpus.truth import read_nicks
from erisk_bot.formats import files
from erisk_runs.support.errors import InputError
from tests.corpus.samples import PAIR, held, pair, xml
from tests.support import SHARED

ONE, TWO = xml("subject1", "text a"), xml("subject2", "text b")
TRUTH = "subject1\t1\n\nsubject2  0\n"
TABLE = "nick,text,label\nsubject1,text a,1\nsubject2,text b,0\n"


@pytest.mark.parametrize(
    "layout",
    [
        pair(),
        pair("eRisk 2022/T2/"),
        {**pair(), "__MACOSX/data/._subject1.xml": b"\0\5", "data/.DS_Store": b"\0"},
        {"datos/subject1.xml": ONE, "datos/subject2.xml": TWO, "risk-golden-truth-test.txt": TRUTH},
        {"data/subject1.xml": ONE, "data/subject2.XML": TWO, "labels/T1_ground_truth.txt": TRUTH},
        {"pos/subject1.xml": ONE, "neg/subject2.xml": TWO},
        {"chunk1/pos/subject1_1.xml": ONE, "chunk1/neg/subject2_1.xml": TWO},
        {
            "positive_examples_anonymous_chunks/chunk_1/subject1_1.xml": ONE,
            "negative_examples_anonymous_chunks/chunk_1/subject2_1.xml": TWO,
            "risk_golden_truth.txt": TRUTH,
        },
        {"rows.csv": TABLE},
        {"t/rows.tsv": "nick\ttext\nsubject1\ttext a\nsubject2\ttext b", "t/truth.txt": TRUTH},
    ],
)
def test_every_layout_gives_the_same_users(download, layout):
    path = download(layout)
    corpus = read_corpus([path])
    assert held(corpus) == PAIR
    assert corpus.labelled() == corpus.users
    assert read_truth(path) == corpus.truth == {"subject1": 1, "subject2": 0}
    assert [note for note in corpus.notes if "no date" not in note] == []


@pytest.mark.parametrize("folder", ["chunk{}", "chunk {}", "pos/chunk_{}"])
def test_chunks_join_in_order_even_when_dates_tie(download, folder):
    chunks = {f"{folder.format(n)}/subject1_{n}.xml": xml("subject1", n) for n in range(1, 11)}
    (user,) = read_corpus([download(chunks)]).users
    assert [(w.number, w.text) for w in user.writings] == [(n, str(n + 1)) for n in range(10)]


def test_a_history_given_whole_and_in_chunks_is_read_once(download):
    path = download({**pair(), "chunk1/subject1_1.xml": ONE, "data/subject2 copy.xml": TWO})
    assert held(read_corpus([path])) == PAIR


def test_two_histories_under_one_id_are_refused(download):
    with pytest.raises(InputError, match="give subject1 different histories"):
        read_corpus([download({**pair(), "more/subject1.xml": xml("subject1", "other")})])


def test_oddities_are_counted_and_named_and_no_label_is_guessed(download):
    odd = {
        "data/subject3.xml": xml("subject3", "private words"),
        "data/subject4.xml": xml("subject4"),
        "risk_golden_truth.txt": TRUTH + "subject4 0\nsubject9 1\n",
        "stats.json": "{}",
    }
    corpus = read_corpus([download(pair() | odd)])
    assert held(corpus) == PAIR | {"subject3": (None, ["private words"])}
    assert corpus.truth == {"subject1": 1, "subject2": 0, "subject4": 0, "subject9": 1}
    assert corpus.notes == [
        "files that were not read (1): stats.json",
        "files with no writings (1): subject4",
        "users with no label (1): subject3",
        "users with a label but no writings (2): subject4, subject9",
    ]
    with pytest.raises(InputError, match=r"corpus.*no label for 1 of 3 users \(subject3\)"):
        corpus.labelled()


def test_one_class_cannot_be_learnt_from(download):
    with pytest.raises(InputError, match="one class only"):
        read_corpus([download({"pos/subject1.xml": ONE})]).labelled()


def test_a_folder_and_a_truth_file_must_agree(download, file):
    path = download({"neg/subject1.xml": ONE, "neg/subject2.xml": TWO, "golden_truth.txt": TRUTH})
    with pytest.raises(InputError, match=r"golden_truth\.txt disagrees .* about subject1;"):
        read_corpus([path])
    assert held(read_corpus([path], truth=file("right.txt", TRUTH))) == PAIR


@pytest.mark.parametrize(
    "layout",
    [
        pair("train/") | pair("test/", "held out"),
        {"train/pos/subject1.xml": ONE, "train/neg/subject2.xml": TWO} | pair("test/", "held out"),
        pair("train/") | {"test/subject7.xml": xml("subject7", "held out")},
        {"train/rows.csv": TABLE, "test/rows.csv": TABLE.replace("text ", "held out ")},
    ],
)
def test_nobody_trains_on_a_test_split_unawares(download, layout):
    path = download(layout)
    corpus = read_corpus([path])
    assert "several splits" in corpus.notes[0]
    with pytest.raises(InputError, match="several splits"):  # one nick may be two people
        read_truth(path)
    with pytest.raises(InputError, match="several splits") as refusal:
        corpus.labelled()
    assert str(path / "train") in str(refusal.value)
    assert str(path / "test") in str(refusal.value)
    assert held(read_corpus([path / "train"])) == PAIR


def test_an_export_keeps_splits_apart(download, tmp_path):
    users = {"a/subject1.xml": ONE, "a/subject2.xml": TWO}
    layouts = {
        "test": {"train/subject1.xml": ONE, "test/subject2.xml": TWO, "truth.txt": TRUTH},
        "truth_b.txt": users | {"truth_a.txt": "subject1 1", "truth_b.txt": "subject2 0"},
    }
    for number, (split, layout) in enumerate(layouts.items()):
        export(read_corpus([download(layout, f"d{number}")]), tmp_path / "rows.jsonl")
        with pytest.raises(InputError, match="several splits"):
            read_corpus([tmp_path / "rows.jsonl"]).labelled()
        assert read_corpus([tmp_path / "rows.jsonl" / split]).truth == {"subject2": 0}


def test_splits_that_share_a_folder_or_a_truth_file_are_noticed(download):
    users = {"a/subject1.xml": ONE, "a/subject2.xml": TWO}
    two_files = users | {"truth_train.txt": TRUTH, "truth_test.txt": "subject7 1"}
    one_file = {"train/subject1.xml": ONE, "test/subject2.xml": TWO, "truth.txt": TRUTH}
    for path in download(one_file, "one"), download(two_files, "two"):
        with pytest.raises(InputError, match="several splits"):
            read_corpus([path]).labelled()
    assert len(read_corpus([path], truth=path / "truth_train.txt").labelled()) == 2


def test_ids_that_repeat_across_corpora_stay_distinct(download):
    corpus = read_corpus([download(pair(), "2018"), download(pair(word="later"), "2019")])
    later = {"subject1~2": (1, ["later a"]), "subject2~2": (0, ["later b"])}
    assert held(corpus) == PAIR | later
    assert corpus.truth == {user.nick: user.label for user in corpus.labelled()}
    assert all(w.nick == user.nick for user in corpus.users for w in user.writings)


def test_the_same_corpus_twice_is_read_once(download):
    path = download(pair())
    corpus = read_corpus([path, path, download(pair(), "copy")])
    assert held(corpus) == PAIR
    assert corpus.notes == ["users given more than once, read once (4): subject1, subject2"]


def test_one_person_under_two_ids_is_noted(download):
    path = download({f"pos/{nick}.xml": xml(nick, *"abcde") for nick in ("ann", "bea")})
    assert read_corpus([path]).notes[-1].endswith("perhaps one person (1): bea (like ann)")


def test_a_separate_truth_file_labels_only_the_corpus_without_one(download, file):
    truth = file("labels.txt", "subject1 0")
    bare = download({"subject1.xml": xml("subject1", "new")}, "bare")
    corpus = read_corpus([download(pair()), bare], truth=truth)
    assert held(corpus) == PAIR | {"subject1~2": (0, ["new"])}
    with pytest.raises(InputError, match="more than one corpus has a user with that id"):
        read_corpus([bare, download({"subject1.xml": ONE}, "other")], truth=truth)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "\ufeffsubject1 1\r\n\r\n subject2\t0 \r\n"),
        ("t.txt", "# 2024\nnick label\nsubject1   1\nsubject2 0"),
        ("t.csv", "subject1,1\nsubject2,0\n"),
        ("t.csv", "Label;Nick\n1,0;subject1\nFALSE;subject2\n"),
        ("t.csv", TABLE),
        ("t.txt", "subject1 1\nsubject2 0\nTotal 1\n"),
        ("t.csv", "nick,label\nsubject1,1\nsubject2,0\nTOTAL:,1\n"),
        ("t.csv", "nick,label\nsubject1,1\nsubject2,0\n,\nGrand Total,2\n"),
    ],
)
def test_truth_files(file, name, content):
    assert read_truth(file(name, content)) == {"subject1": 1, "subject2": 0}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("subject1 2", "line 1: the label is '2'"),
        ("subject1 1\nsubject2", "line 2: expected a nick and a label"),
        ("subject1 1\nsubject1 0", "line 2: subject1 is labelled both 0 and 1"),
        ("subject1 1\nTotal 7\nsubject2 0", "line 2: the label is '7'"),
        ("\n", "holds no labels"),
        ("subject1 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_truth_files(file, content, cause):
    with pytest.raises(InputError, match=rf"truth\.txt.*{cause}"):
        read_truth(file("truth.txt", content))


@pytest.mark.parametrize("header", ["", "nick,label\n"])
def test_only_a_last_row_is_a_total(file, header):
    truth = file("t.csv", f"{header}anna,1\nsum,1\nbob,0\n")
    assert read_truth(truth) == {"anna": 1, "sum": 1, "bob": 0}


def test_a_list_of_users_has_neither_its_header_nor_its_total(file):
    assert read_nicks(file("t.csv", "nick,label\na1,1\na2,0\nTotal,1\n")) == ["a1", "a2"]


def test_truth_is_read_without_parsing_histories(download):
    assert len(read_truth(download(pair() | {"data/subject1.xml": "<broken"}))) == 2


def test_wrong_paths_say_what_is_there(download, file, tmp_path):
    with pytest.raises(InputError, match="nowhere: there is no such file"):
        read_corpus([tmp_path / "nowhere"])
    with pytest.raises(InputError, match=r"no histories.*the archive .*train\.zip"):
        read_corpus([download({"train.zip": ""})])
    with pytest.raises(InputError, match=r"cut\.zip: the archive is damaged"):
        read_corpus([file("cut.zip", b"PK\3\4")])


def test_zips_made_on_windows_and_misspelt_paths_inside(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        for name, content in pair("train/").items():
            archive.writestr(name.replace("/", "\\"), content)
    assert held(read_corpus([path / "train"])) == PAIR
    with pytest.raises(InputError, match="did you mean 'train'"):
        read_corpus([path / "trian"])


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_MEMBER_BYTES"])
def test_huge_archives_are_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 10**6)
    with zipfile.ZipFile(path := tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("subject1.xml", " " * 2 * 10**6)
    with pytest.raises(InputError, match="more than the limit of 1 MB"):
        read_corpus([path])


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the corpora in ../shared")
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("mood/train.zip", (472, 61, 190_183)),
        ("mood/test.zip", (784, 92, 374_352)),
        ("sobriety/train.zip", (340, 40, 25_852)),
        ("sobriety/test.zip", (420, 50, 28_915)),
        ("startups/train.zip", (383, 45, 12_399)),
        ("startups/test.zip", (382, 44, 13_198)),
    ],
)
def test_real_corpora(name, counts):
    summary = summarise(read_corpus([SHARED / "corpora" / name]))
    assert (summary["users"], summary["positive"], summary["writings"]) == counts


def test_a_truth_file_that_splits_share_labels_only_the_split_that_is_read(download, file):
    path = download({"train/subject1.xml": ONE, "test/subject2.xml": TWO, "truth.txt": TRUTH})
    with pytest.raises(InputError, match="several splits"):
        read_truth(path)
    corpus = read_corpus([path / "test"], truth=file("truth.txt", TRUTH))
    assert corpus.truth == {"subject2": 0}
    assert any("not in the corpus (1): subject1" in note for note in corpus.notes)


def label_folders(ending, word):
    return {
        f"positive_examples{ending}/subject1.xml": xml("subject1", f"{word} a"),
        f"negative_examples{ending}/subject2.xml": xml("subject2", f"{word} b"),
    }


@pytest.mark.parametrize("ending", ["", "_anonymous"])
def test_label_folders_with_other_endings_are_other_splits(download, ending):
    path = download(label_folders(ending, "text") | label_folders("_test", "held out"))
    corpus = read_corpus([path])
    assert corpus.splits == [path / f"*_examples{ending}", path / "*_examples_test"]
    for read in corpus.labelled, lambda: read_truth(path):
        with pytest.raises(InputError, match="several splits"):
            read()
    assert held(read_corpus(corpus.splits[0])) == PAIR


def test_label_folders_that_share_a_truth_file_are_still_splits(download):
    layout = {"positive_examples_a/subject1.xml": ONE, "negative_examples_b/subject2.xml": TWO}
    assert len(read_corpus(download(layout | {"truth.txt": TRUTH})).splits) == 2


def test_label_folders_whole_and_in_chunks_are_one_split(download):
    chunk = {"positive_examples_anonymous_chunks/chunk1/subject1_1.xml": ONE}
    corpus = read_corpus(download(label_folders("_anonymous", "text") | chunk))
    assert (held(corpus), corpus.splits) == (PAIR, [])


def test_label_folders_keep_their_labels_under_their_own_paths(download):
    path = download({"pos/chunk1/subject1_1.xml": ONE, "negative_examples/subject2.xml": TWO})
    assert held(read_corpus([path / "pos/chunk1", path / "negative_examples"])) == PAIR
    assert read_truth(path / "pos") == {"subject1": 1}


def test_a_split_inside_a_label_folder_keeps_its_label(download):
    path = download({"pos/train/subject1.xml": ONE, "neg/train/subject2.xml": TWO})
    assert held(read_corpus([path / "pos/train", path / "neg/train"])) == PAIR


def test_a_label_folder_far_above_the_corpus_labels_nobody(download):
    path = download({"pos/project/subject1.xml": ONE})
    assert read_corpus(path / "pos/project").truth == {}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("truth.csv", "label,nick\n1,subject1\n0,subject2\n,subject3"),
        ("truth.csv", 'nick,label,notes\nsubject1,1,"a, b"\nsubject2,0,\nsubject3,,'),
        ("truth.csv", "Subject;risk\nsubject1;1\nsubject2;0\nsubject3;"),
        ("truth.csv", ",user_id,depressed\n0,subject1,True\n1,subject2,False"),
        ("truth.txt", "label\tnick\tnotes\n1\tsubject1\tseen\n0\tsubject2\tseen"),
        ("truth.txt", "Persona Etiqueta\nsubject1 1\nsubject2 0"),
        ("truth.jsonl", '{"nick": "subject1", "label": 1}\n{"nick": "subject2", "label": 0}'),
    ],
)
def test_a_truth_file_reads_alike_inside_a_corpus_and_apart(download, file, name, content):
    users = {"subject1.xml": ONE, "subject2.xml": TWO}
    assert held(read_corpus(download(users | {name: content}))) == PAIR
    assert held(read_corpus(download(users, "bare"), truth=file(name, content))) == PAIR


@pytest.mark.parametrize(
    "content",
    [
        "alice\nsubject2\n",
        "alice 1\nsubject2 0\n",
        "My list\n\nnick\nalice\nsubject2\n",
        "Nick\nalice\nsubject2\n",
        "Users of the campaign\n\nlabel,nick\n1,alice\n,subject2\n",
    ],
)
def test_a_first_name_is_no_header(file, content):
    assert read_nicks(file("users.txt", content)) == ["alice", "subject2"]


@pytest.mark.parametrize("content", ["ann,bob,cy", "ann bob", '["ann", "bob"]'])
def test_several_users_on_a_line_are_refused(file, content):
    with pytest.raises(InputError, match="line 1: expected one nick"):
        read_nicks(file("users.txt", content))


@pytest.mark.parametrize(
    ("layout", "found"),
    [
        ({"pos/ann.txt": "words", "neg/bob.txt": "words"}, r"2 \.txt files \(neg/bob\.txt"),
        ({"ann.txt": "words", "index.csv": "file,label"}, r"1 \.txt file.*no column named 'nick'"),
        ({"subject1.json": '[{"message": "words"}]'}, "list of objects with the keys 'message'"),
        ({"all.json": '{"ann": ["words"]}'}, "all.json is a JSON object with the keys 'ann'"),
        ({"posts.xml": "<posts/>"}, "<posts>"),
        ({"year.tar.gz": ""}, r"year\.tar\.gz, which you must unpack"),
    ],
)
def test_another_layout_is_described_beside_the_table_that_would_serve(download, layout, found):
    with pytest.raises(InputError, match=f"found .*{found}") as refusal:
        read_corpus(download(layout))
    assert "header 'nick,label,date,text'" in str(refusal.value)
    assert "words" not in str(refusal.value)


@pytest.mark.parametrize("inside", ["", "inner.zip", "inner.zip/train"])
def test_an_archive_in_an_archive_must_be_unpacked(tmp_path, inside):
    with zipfile.ZipFile(path := tmp_path / "outer.zip", "w") as archive:
        archive.writestr("inner.zip", "")
    with pytest.raises(InputError, match=r"inner\.zip.*unpack"):
        read_corpus(path / inside)
