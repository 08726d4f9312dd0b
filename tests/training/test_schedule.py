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


def checks_until_the_end(scores, class_scores=None, corpus_frames=10**6, **settings):
    """The length, in sixteenths of the cycle, of a run with these validation scores."""
    schedule = Schedule(Training(**settings), corpus_frames, 2048, 500)
    state = RunState([model := ModelProgress()])
    while not schedule.finished(state):
        state.step += 1
        if schedule.wants_check(state):
            model.class_f1s.append((class_scores or scores)[len(model.history)])
            model.history.append(
                {"frames": state.step * 2048, "val_f1": scores[len(model.history)]}
            )
            state.checked_progress = schedule.progress(state)
            if schedule.can_end_early(state):
                state.settled_progress = state.checked_progress
    assert schedule.rate(state, model) == pytest.approx(Training().learning_rate / 100)
    return round(16 * state.step / schedule.steps)


def test_a_run_ends_early_only_if_f1_is_high_and_flat():
    flat, rising = [0.9] + [0.98] * 15, [0.9 + 0.004 * check for check in range(16)]
    assert checks_until_the_end(flat) == 5
    assert checks_until_the_end(flat, end_early=False) == 16
    assert checks_until_the_end(rising) == checks_until_the_end([0.62] * 16) == 16
    assert checks_until_the_end(flat, class_scores=rising) == 16
    assert checks_until_the_end(flat, max_frames=1_000_000) == 16  # Too short to tell.


def test_a_run_with_under_a_point_left_to_gain_ends_at_once():
    nearly_perfect, rising = [0.9] + [0.995] * 15, [0.9 + 0.004 * check for check in range(16)]
    assert checks_until_the_end(nearly_perfect) == 3
    assert checks_until_the_end(nearly_perfect, class_scores=rising) == 16
    assert checks_until_the_end(nearly_perfect, max_frames=1_000_000) == 16
