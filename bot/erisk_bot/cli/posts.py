"""Commands that label single posts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from erisk_bot.cli import show
from erisk_bot.cli.options import Json, overrides
from erisk_bot.conventions import POSTS_MODEL

app = Typer(
    help="Train, apply and score a classifier of single posts.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Posts = Annotated[Path, Argument(help="A .csv, .tsv, .jsonl or .parquet table, or EXIST's .json.")]
ModelPath = Annotated[
    Path, Option(help="The model's folder, or a zero-shot classifier's .toml file.")
]
Text = Annotated[str | None, Option(metavar="COLUMN", help="The text.  [default: text]")]
Image = Annotated[str | None, Option(metavar="COLUMN", help="The path of the post's picture.")]
Label = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="The labels, or an EXIST task. Repeated, or with a *: "
        "a column of 0 and 1 for each label.  [default: label]",
    ),
]
Id = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="Rows with the same id and text are votes on one post. May be repeated.  "
        "[default: id]",
    ),
]
Ignore = Annotated[list[str] | None, Option(metavar="LABEL", help="Count this label as no vote.")]
Snap = Annotated[
    int | None,
    Option(metavar="N", help="Move probabilities to the nearest that N annotators could cast."),
]


@app.command()
def train(
    posts: Posts,
    model: Annotated[Path, Option(help="The folder to write.")] = POSTS_MODEL,
    text: Text = None,
    label: Label = None,
    id: Id = None,
    image: Image = None,
    ignore: Ignore = None,
    dev: Annotated[Path | None, Option(help="Held-out posts, in a file of their own.")] = None,
    classifier: Annotated[
        str | None,
        Option(
            metavar="KIND|FILE",
            help="A kind, or a .toml file. By default, one that suits the posts.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="SETTING=VALUE", help="Of the classifier, such as epochs=2."),
    ] = None,
    hard: Annotated[
        bool, Option("--hard", help="Learn the majority's label, not the shares of votes.")
    ] = False,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model's folder.")] = False,
    json: Json = False,
) -> None:
    """Train a classifier on labelled posts, and score it on held-out ones."""
    from erisk_bot.posts import train

    result = train(
        posts,
        model,
        classifier=classifier,
        settings=overrides(settings),
        dev=dev,
        hard=hard,
        seed=seed,
        overwrite=overwrite,
        text=text,
        label=label,
        id=id,
        image=image,
        ignore=ignore,
    )
    _show(result, json)


@app.command()
def label(
    posts: Posts,
    out: Annotated[Path, Argument(help="A .csv, .tsv or .jsonl table, or .json: an EXIST run.")],
    model: ModelPath = POSTS_MODEL,
    text: Text = None,
    id: Id = None,
    image: Image = None,
    uncertain_first: Annotated[
        bool, Option("--uncertain-first", help="Sort a table for review.")
    ] = False,
    snap: Snap = None,
    soft: Annotated[bool, Option("--soft", help="Put probabilities in a run file.")] = False,
    test_case: Annotated[str, Option(help="The lab's name in a run file.")] = "EXIST2024",
    json: Json = False,
) -> None:
    """Add labels and probabilities to posts. Run it again to carry on after an interruption."""
    from erisk_bot.posts import label

    result = label(
        posts,
        out,
        model,
        uncertain_first=uncertain_first,
        snap=snap,
        soft=soft,
        test_case=test_case,
        text=text,
        id=id,
        image=image,
    )
    _show(result, json)


@app.command()
def evaluate(
    truth: Posts,
    model: ModelPath = POSTS_MODEL,
    predictions: Annotated[
        Path | None, Option(help="Score a table of answers or an EXIST run, not the model.")
    ] = None,
    text: Text = None,
    label: Label = None,
    id: Id = None,
    image: Image = None,
    ignore: Ignore = None,
    split: Annotated[
        str | None, Option(help="test, dev, train or all.  [default: the first that is there]")
    ] = None,
    snap: Snap = None,
    hierarchy: Annotated[
        Path | None, Option(help='For ICM, a JSON file such as {"YES": ["a", "b"], "NO": []}.')
    ] = None,
    json: Json = False,
) -> None:
    """Print accuracy, macro-F1, ICM and ICM-soft on labelled posts."""
    from erisk_bot.posts import evaluate

    result = evaluate(
        truth,
        model,
        predictions=predictions,
        split=split,
        snap=snap,
        hierarchy=hierarchy,
        text=text,
        label=label,
        id=id,
        image=image,
        ignore=ignore,
    )
    _show(result, json)


def _show(result: Mapping[str, Any], json: bool) -> None:
    if json:
        return show.as_json(result)
    if labels := result.get("labels"):
        show.table("Labels", labels)
    return show.facts({name: value for name, value in result.items() if name != "labels"})
