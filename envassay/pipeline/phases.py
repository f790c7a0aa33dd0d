"""The order of a run: nothing is trained until the gates of `check` pass, or leave only a close call."""

from collections.abc import Sequence

from envassay.gates.gate_set import judge_all
from envassay.manifests.evidence.learning import Evaluation
from envassay.pipeline import graph
from envassay.pipeline.outcome import may_train
from envassay.pipeline.runner import Runner
from envassay.stages.stage import Stage


def advance_to_review(runner: Runner) -> None:
    advance_if_sound(runner, (*graph.TRAIN, *graph.EVALUATE))
    if runner.project.ledger.find(Evaluation):
        runner.advance(graph.CARD)


def advance_if_sound(runner: Runner, stages: Sequence[Stage]) -> None:
    runner.advance(graph.CHECK)
    if may_train(judge_all(runner.project.ledger, "check")):
        runner.advance((*graph.CHECK, *stages))  # some stages of `check` may have waited for a trained oracle
