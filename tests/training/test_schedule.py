import pytest

from sed_tf.models import presets
from sed_tf.models.recipe import Training
from sed_tf.training.schedule import ModelProgress, RunState, Schedule, cycle_frames


def test_the_thesis_schedule_drops_on_a_rise_and_halts_on_validation_cost():
    model, settings = ModelProgress(), presets.preset("thesis").training
    schedule, rates, halted = Schedule(settings, 1000, 100, 30), [], []
    for epoch in range(23):
        model.epoch_costs = [(1.0 if epoch == 3 else 0.9 - epoch / 100, 30)]
        model.end_epoch(abs(epoch - 2), settings.patience)
        rates.append(schedule.rate(RunState([model]), model))
        halted.append(model.halted)
    assert rates == [0.005] * 3 + [0.001] * 20 and halted == [False] * 22 + [True]


def test_a_time_limit_squeezes_the_whole_cycle():
    schedule, model = Schedule(Training(max_minutes=1), 10**6, 2048, 500), ModelProgress()
    rates = [schedule.rate(RunState([model], 1, seconds), model) for seconds in (0, 6, 60)]
    assert rates[1] == pytest.approx(Training().learning_rate) and max(rates[::2]) < rates[1] / 10
    assert cycle_frames(10**4, 1) < cycle_frames(10**6, 1)
