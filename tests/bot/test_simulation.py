from dataclasses import replace
from itertools import count

import pytest

from erisk_bot.campaign.delivery import Delivery
from erisk_bot.mock.behaviour import Advance, Duplicates, Mishap
from tests.simulation import STEPS, at_random, behaviour_for, simulate

LATE_STORES = {12, 15, 16}
MAY_MISFILE = {3, 7, 11, *LATE_STORES}  # the first three count a duplicate for the next round


@pytest.mark.parametrize("seed", [*range(12), *sorted(LATE_STORES)])
def test_faults_and_crashes_leave_the_calm_campaigns_answers(seed, tmp_path):
    behaviour = behaviour_for(seed, hopeless=seed in LATE_STORES)
    verdict = simulate(behaviour, tmp_path, at_random(seed, 0.04))
    assert verdict.faults.total() + verdict.crashes.total() > 0
    assert verdict.failures == []
    assert seed in MAY_MISFILE or not verdict.wrong


@pytest.mark.parametrize("runs", [1, 3])
def test_late_stores_cost_at_most_an_answer_each(runs, tmp_path):
    behaviour = replace(behaviour_for(0), runs=runs, fault_rate=0.3, mishaps=(Mishap.LATE_STORE,))
    verdict = simulate(behaviour, tmp_path, lambda step: False, 10)
    assert verdict.wrong
    assert verdict.failures == []


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("advance", [Advance.POST, Advance.GET])
def test_a_crash_at_every_other_passing_of_a_step(step, advance, tmp_path):
    behaviour = replace(
        behaviour_for(3), runs=3, fault_rate=0, advance=advance, duplicates=Duplicates.OVERWRITE
    )
    passings = count()
    verdict = simulate(behaviour, tmp_path, lambda at: at == step and next(passings) % 2 == 0, 3)
    assert verdict.crashes[step] >= 2
    assert (verdict.failures, verdict.beyond) == ([], None)


@pytest.mark.parametrize("mishap", behaviour_for(0).mishaps)
def test_each_fault_alone(mishap, tmp_path):
    behaviour = replace(behaviour_for(0), runs=2, fault_rate=0.4, mishaps=(mishap,))
    verdict = simulate(behaviour, tmp_path, lambda step: False, 3)
    assert verdict.faults[mishap] > 0
    assert (verdict.failures, verdict.beyond) == ([], None)


def test_the_simulation_catches_a_client_that_simply_retries(tmp_path, monkeypatch):
    send = Delivery._send

    async def send_twice(self, run):
        return await send(self, run) and await send(self, run)

    monkeypatch.setattr(Delivery, "_send", send_twice)
    behaviour = replace(behaviour_for(0), runs=1, fault_rate=0.5, mishaps=(Mishap.LOST_REPLY,))
    verdict = simulate(behaviour, tmp_path, lambda step: False, 10)
    assert verdict.wrong
    assert verdict.failures
