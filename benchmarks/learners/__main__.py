"""python -m benchmarks.learners: sets the verdict of `check` beside what PPO learns, and does the same for repairs."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

from benchmarks.learners.rewards import REWARDS, Reward
from benchmarks.learners.summary import Row, summary
from benchmarks.learners.trials import checked, trained
from envassay.pipeline.work import cores, software_digest


def measure(pool: Executor, keep: Path, rewards: list[Reward], arguments: argparse.Namespace) -> list[Row]:
    def start_training(reward: Reward, seeds: int) -> list:
        return [pool.submit(trained, keep, reward, seed, arguments.steps) for seed in range(seeds)]

    checks = [future.result() for future in [pool.submit(checked, keep, reward) for reward in rewards]]
    seeds = [start_training(reward, arguments.seeds) for reward in rewards]
    repaired = [
        start_training(reward._replace(terms=check["repaired"]), arguments.repair_seeds)
        if check.get("repaired")
        else []
        for reward, check in zip(rewards, checks, strict=True)
    ]
    return [
        Row(reward, check, [future.result() for future in own], [future.result() for future in after])
        for reward, check, own, after in zip(rewards, checks, seeds, repaired, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="rewards whose name holds one of these texts")
    parser.add_argument("--steps", type=int, default=120_000, help="for each seed")
    parser.add_argument("--seeds", type=int, default=3, help="trained on each reward")
    parser.add_argument("--repair-seeds", type=int, default=1, help="trained on each repaired reward")
    parser.add_argument("--jobs", type=int, default=cores(), help="trials to run side by side")
    parser.add_argument("--keep", type=Path, help="a folder for results, from which a run of the same code resumes")
    arguments = parser.parse_args()
    rewards = [reward for name, reward in REWARDS.items() if any(text in name for text in arguments.only)]

    with tempfile.TemporaryDirectory() as temporary:
        keep = (arguments.keep or Path(temporary)) / software_digest()[:12]
        keep.mkdir(parents=True, exist_ok=True)
        pool = ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn"))
        try:
            print(summary(measure(pool, keep, rewards, arguments)))
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
