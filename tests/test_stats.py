import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from envassay.stats import bootstrap
from envassay.stats.aggregate import iqm, mean, median_of_task_means, optimality_gap
from envassay.stats.binomial import exact_interval
from envassay.stats.bootstrap import iqm_interval

ESTIMATES = [iqm, mean, median_of_task_means, optimality_gap]


def skewed(runs, tasks):
    return np.random.default_rng(1).lognormal(size=(runs, tasks)) + np.arange(tasks)


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (2, 2), (5, 1), (2, 3), (7, 1), (10, 13)])
def test_iqm_is_scipys_trimmed_mean(shape):
    scores = skewed(*shape)
    assert iqm(scores) == pytest.approx(stats.trim_mean(scores, 0.25, axis=None), rel=1e-12)


def test_estimates_of_a_worked_example():
    scores = [[0.0, 0.5, 4.0], [0.2, 0.7, 6.0]]
    assert [estimate(scores) for estimate in ESTIMATES] == pytest.approx([1.35, 1.9, 0.6, 2.6 / 6])


def test_estimates_of_ragged_scores():
    scores = {"lift": [0.0, 0.2, 0.4], "push": [2.0]}
    assert [estimate(scores) for estimate in ESTIMATES] == pytest.approx([0.3, 1.1, 1.1, 0.6])


def test_a_vector_is_the_runs_of_one_task():
    scores = skewed(9, 1)
    assert iqm_interval(scores[:, 0]) == iqm_interval(scores) == iqm_interval({"lift": scores[:, 0]})


@pytest.mark.parametrize("statistic", [*ESTIMATES, iqm_interval])
def test_one_nan_is_never_trimmed_away(statistic):
    scores = skewed(10, 5)
    scores[3, 2] = math.nan
    assert np.isnan(statistic(scores)).all()


@pytest.mark.parametrize("scores", [[], [[]], {}, {"lift": []}, np.ones((2, 2, 2))])
@pytest.mark.parametrize("statistic", [*ESTIMATES, iqm_interval])
def test_empty_or_misshapen_scores_are_refused(statistic, scores):
    with pytest.raises(ValueError, match="runs × tasks"):
        statistic(scores)


@pytest.mark.parametrize(("sizes", "confidence"), [((8, 8, 8), 0.95), ((4, 15, 9), 0.95), ((8, 8, 8), 0.5)])
def test_interval_agrees_with_scipys_bootstrap(sizes, confidence):
    tasks = {str(task): skewed(15, 3)[:size, task] for task, size in enumerate(sizes)}
    low, high = stats.bootstrap(
        list(tasks.values()),
        lambda *samples, axis: stats.trim_mean(np.concatenate(samples, axis=axis), 0.25, axis=axis),
        n_resamples=20_000,
        confidence_level=confidence,
        method="percentile",
        rng=np.random.default_rng(2),
    ).confidence_interval
    ours = iqm_interval(tasks, resamples=20_000, confidence=confidence)
    assert ours == pytest.approx((low, high), abs=0.03 * (high - low))


def test_spread_between_tasks_does_not_widen_the_interval():
    assert iqm_interval(np.tile([0.0, 1.0, 2.0, 9.0], (5, 1))) == (1.5, 1.5)


def test_interval_depends_on_the_seed_but_not_on_chunks_or_the_order_of_runs(monkeypatch):
    scores = skewed(10, 4)
    interval = iqm_interval(scores)
    assert iqm_interval(scores, seed=1) != interval
    assert iqm_interval(scores[::-1]) == interval
    monkeypatch.setattr(bootstrap, "DRAWS_PER_CHUNK", 130)
    assert iqm_interval(scores) == interval


def test_interval_never_holds_all_resamples_in_memory():
    tracemalloc.start()
    iqm_interval(skewed(100, 10))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5000 * 1000 * 8 / 10


@pytest.mark.parametrize("options", [{"resamples": 0}, {"confidence": 95}, {"confidence": math.nan}])
def test_interval_refuses_bad_options(options):
    with pytest.raises(ValueError, match="need"):
        iqm_interval([1.0, 2.0], **options)


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (1, 1), (0, 50), (7, 20), (61, 64), (256, 256), (3, 10**5)])
def test_exact_interval_is_scipys(successes, trials, confidence):
    reference = stats.binomtest(successes, trials).proportion_ci(confidence, method="exact")
    assert exact_interval(successes, trials, confidence) == pytest.approx(tuple(reference), abs=1e-10)


def test_no_trials_say_nothing():
    assert exact_interval(0, 0) == (0.0, 1.0)


@pytest.mark.parametrize("arguments", [(-1, 5), (6, 5), (0.9, 5), (math.nan, 5), (1, 5, 1.0)])
def test_exact_interval_refuses_impossible_counts(arguments):
    with pytest.raises(ValueError, match="need"):
        exact_interval(*arguments)


def test_importing_statistics_leaves_out_the_slow_part_of_scipy():
    code = "import sys, envassay.stats.table, envassay.stats.binomial; assert 'scipy.stats' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
