"""What can be checked of the container and the Slurm job without Docker's engine or a cluster."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from erisk_bot.cli.campaign import seconds
from erisk_bot.settings import Settings, read_settings
from tests.support import ROOT, finish, wait_until

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the scripts are for Linux")


@pytest.fixture
def script(tmp_path):
    """Starts one of our shell scripts among stand-ins for the programs that it calls."""

    def start(path, *arguments, **programs):
        for name, body in programs.items():
            program = tmp_path / name.replace("_", "-")
            program.write_text(f"#!/usr/bin/env bash\n{body}\n")
            program.chmod(0o700)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
        command = ["bash", ROOT / path, *arguments]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)

    return start


@pytest.mark.parametrize(("command", "codes"), [("run", [0, 1, 0, 0]), ("check", [0, 1, 2, 3])])
def test_the_container_restarts_only_when_that_can_help(script, command, codes):
    ended = (script("docker/entrypoint.sh", command, erisk_bot=f"exit {n}") for n in range(4))
    assert [finish(process)[0] for process in ended] == codes


@pytest.mark.parametrize("path", ["docker/entrypoint.sh", "examples/campaign.sbatch"])
def test_a_script_waits_for_the_bot_to_reach_a_safe_point(path, script, tmp_path):
    slow = "trap 'sleep 0.2; echo safe; exit 3' TERM; sleep 0.1; touch up; while :; do sleep 0.01; done"  # noqa: E501
    process = script(path, "run", erisk_bot=slow, scontrol="echo $@")
    wait_until((tmp_path / "up").exists)
    process.terminate()
    assert finish(process)[:2] == (3, "safe\n")


@pytest.mark.parametrize(("code", "requeues"), [(0, False), (1, True), (2, False), (3, True)])
def test_the_slurm_job_requeues_until_the_end_or_a_mistake(script, code, requeues):
    job = script("examples/campaign.sbatch", erisk_bot=f"exit {code}", scontrol="echo $@", sleep="")
    assert finish(job)[1] == "requeue 7\n" * requeues


def test_the_slurm_job_asks_for_room_and_outlasts_a_post():
    job = (ROOT / "examples/campaign.sbatch").read_text()
    asked = dict(re.findall(r"#SBATCH --([\w-]+)=(\S+)", job))
    margin = seconds(asked["time"]) - seconds(re.search(r"run --max-time (\S+)", job)[1])
    assert {"cpus-per-task", "mem"} <= asked.keys()
    assert margin > Settings.model_fields["post_seconds"].default


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_a_rehearsal_in_compose_never_gets_the_real_token(tmp_path):
    shutil.copytree(ROOT / "docker", tmp_path / "docker")
    (tmp_path / ".env").write_text("ERISK_URL=https://example.org\nERISK_TOKEN=real\n")
    command = ["docker-compose", "-f", "docker/compose.yaml", "--profile", "rehearsal", "config"]
    services = yaml.safe_load(subprocess.check_output(command))["services"]
    assert services["bot"]["restart"] == "on-failure"
    assert services["bot"]["environment"]["ERISK_TOKEN"] == "real"
    assert services["rehearsal"]["environment"]["ERISK_TOKEN"] == "rehearsal"
    assert services["rehearsal"]["environment"]["ERISK_URL"] == "http://127.0.0.1:8000"


def test_the_image_copies_only_files_that_are_there_and_not_ignored():
    lines = [line.split() for line in (ROOT / "docker/Dockerfile").read_text().splitlines()]
    copied = {name for w in lines if w[:1] == ["COPY"] and "--" not in w[1] for name in w[1:-1]}
    kept = {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"}
    assert copied == kept
    assert all((ROOT / name).exists() for name in copied)


def test_the_example_settings_are_a_rehearsals(tmp_path):
    shutil.copy(ROOT / ".env.example", tmp_path / ".env")
    settings = read_settings(Settings)
    assert settings.on_loopback
    assert not settings.feed_is_set
    assert (settings.runs, settings.notify_url) == (5, None)
