"""A tiny CLIP from a config, trained on pictures drawn here."""

import json
import random
import string

import pytest
from PIL import Image, ImageDraw

from erisk_bot import posts
from erisk_runs import InputError
from tests.posts.samples import write_json


def tiny_clip(folder):
    import torch
    from transformers import CLIPConfig, CLIPImageProcessorPil, CLIPModel, CLIPTokenizer

    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {t: n for n, t in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    tower = {"hidden_size": 32, "intermediate_size": 32}
    tower |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53, "pad_token_id": 53}
    vision = {"image_size": 16, "patch_size": 8}
    config = CLIPConfig(text_config=tower | text, vision_config=tower | vision, projection_dim=16)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        CLIPModel(config).save_pretrained(folder)
    CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77).save_pretrained(folder)
    CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=16).save_pretrained(folder)
    return str(folder)


def memes(folder, name, count):
    """A meme counts if its text names its colour, so neither half tells anything alone."""
    draw, entries = random.Random(name), {}
    for n in range(count):
        colour, word = ("red", "blue")[n % 2], ("red", "blue")[n // 2 % 2]
        picture = Image.new("RGB", (draw.randint(20, 40), 24), "white")
        ImageDraw.Draw(picture).ellipse([draw.randint(0, 5), draw.randint(0, 5), 30, 22], colour)
        picture.convert(draw.choice(["RGB", "RGBA", "P"])).save(folder / f"{name}{n}.png")
        votes = ["YES" if colour == word else "NO"] * 6
        entries[str(n)] = {"text": word, "path_memes": f"{name}{n}.png", "labels_task4": votes}
    return write_json(folder / f"{name}.json", entries)


def test_the_product_learns_what_needs_both_text_and_picture(tmp_path):
    settings = {"model": tiny_clip(tmp_path / "clip"), "learning_rate": 0.003, "bfloat16": False}
    model, test, out = tmp_path / "m", memes(tmp_path, "test", 20), tmp_path / "run.json"
    trained = posts.train(memes(tmp_path, "train", 64), model, settings=settings | {"epochs": 10})
    assert trained["classifier"] == "clip-product"
    assert posts.evaluate(test, model)["accuracy"] == 1
    posts.label(test, out, model)
    assert [entry["value"] for entry in json.loads(out.read_text())[:2]] == ["YES", "NO"]

    (tmp_path / "test7.png").write_text("not found")
    with pytest.raises(InputError, match=r"post '7': cannot read the image .*test7\.png.*damaged"):
        posts.label(test, out, model)
    (tmp_path / "test3.png").unlink()
    with pytest.raises(InputError, match=r"post '3': cannot read the image .*test3\.png.*No such"):
        posts.label(test, out, model)


def test_another_kind_of_model_is_refused(tmp_path, topic_encoder):
    with pytest.raises(InputError, match="is no CLIP model"):
        posts.train(
            memes(tmp_path, "a", 4), tmp_path / "m", settings={"model": topic_encoder["model"]}
        )
