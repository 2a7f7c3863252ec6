"""Each page's `sh` and `python` blocks run, in order, beside what `erisk-bot demo` leaves."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import ROOT, bot

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
MOCK = "http://127.0.0.1:8000"


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, title, body) for kind, title, body in found if title or kind in {"sh", "python"}]


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """Made once, whichever worker asks first."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "erisk-demo"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            code, out, err = bot("demo", cwd=folder.parent)
            assert code == 0, err
            assert "synthetic" in out
    return folder


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_a_pages_commands_and_examples_run(page, demo, tmp_path):
    shutil.copytree(demo, tmp_path / demo.name)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / ".env.example", tmp_path)
    env = {name: value for name, value in os.environ.items() if not name.startswith("ERISK_")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env["ERISK_BACKOFF_SECONDS"] = "0.005"
    where = {"cwd": tmp_path, "env": env, "text": True}

    def run(*command):
        done = subprocess.run(command, capture_output=True, timeout=240, **where)
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"

    with ExitStack() as servers:
        for kind, title, body in blocks(page):
            if title:
                (tmp_path / title).write_text(body, encoding="utf-8")
            elif kind == "python":
                run(sys.executable, "-c", body)
            else:
                for line in body.replace("\\\n", "").splitlines():
                    command = line.partition("  #")[0].strip()
                    if command.endswith("&"):  # a mock server, which here takes any free port
                        serve = ["bash", "-c", f"exec {command[:-1]} --port 0"]
                        server = subprocess.Popen(serve, stdout=subprocess.PIPE, **where)
                        servers.enter_context(server)
                        servers.callback(server.kill)
                        env["ERISK_URL"] = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
                    else:
                        run("bash", "-ec", command.replace(MOCK, env.get("ERISK_URL", MOCK)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
