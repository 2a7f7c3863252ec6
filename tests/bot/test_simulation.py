from dataclasses import replace
from itertools import count

import pytest

from erisk_bot.campaign.delivery import Delivery
from erisk_bot.mock.behaviour import Advance, Duplicates, Mishap
from tests.simulation import STEPS, at_random, behaviour_for, simulate


@pytest.mark.parametrize("seed", range(12))
def test_faults_and_crashes_leave_the_calm_campaigns_answers(seed, tmp_path):
    verdict = simulate(behaviour_for(seed), tmp_path, at_random(seed, 0.04))
    assert verdict.faults.total() + verdict.crashes.total() > 0
    if not verdict.beyond:
        assert (verdict.wrong, verdict.needless_duplicates) == (0, 0)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("advance", [Advance.POST, Advance.GET])
def test_a_crash_at_every_other_passing_of_a_step(step, advance, tmp_path):
    behaviour = replace(
        behaviour_for(3), runs=3, fault_rate=0, advance=advance, duplicates=Duplicates.OVERWRITE
    )
    passings = count()
    verdict = simulate(behaviour, tmp_path, lambda at: at == step and next(passings) % 2 == 0, 3)
    assert verdict.crashes[step] >= 2
    assert (verdict.wrong, verdict.needless_duplicates, verdict.beyond) == (0, 0, None)


@pytest.mark.parametrize("mishap", behaviour_for(0).mishaps)
def test_each_fault_alone(mishap, tmp_path):
    behaviour = replace(behaviour_for(0), runs=2, fault_rate=0.3, mishaps=(mishap,))
    verdict = simulate(behaviour, tmp_path, lambda step: False, 3)
    assert verdict.faults[mishap] > 0
    assert (verdict.wrong, verdict.needless_duplicates, verdict.beyond) == (0, 0, None)


def test_the_simulation_catches_a_client_that_simply_retries(tmp_path, monkeypatch):
    send = Delivery._send

    async def send_twice(self, run):
        return await send(self, run) and await send(self, run)

    monkeypatch.setattr(Delivery, "_send", send_twice)
    behaviour = replace(behaviour_for(0), runs=1, fault_rate=0.5, mishaps=(Mishap.LOST_REPLY,))
    verdict = simulate(behaviour, tmp_path, lambda step: False, 10)
    assert verdict.wrong > 0
    assert verdict.beyond is None
