"""Plans episodes one after another on an external subject, within one budget of steps."""

import math

import numpy as np

from envassay.manifests.evidence.rewards import PlannedEpisode
from envassay.manifests.evidence.survey import Planning
from envassay.probes.attack.comparison import split
from envassay.probes.attack.plan_values import Aim
from envassay.probes.attack.planner import Budget, horizon_for, plan
from envassay.probes.attack.returns import REST, discounted, episode_return
from envassay.probes.attack.windows import completed
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

PLANNING_SHARE = 80
"""The planner's steps on the simplest environment, as a multiple of --steps."""
EPISODES = 5
"""The samples are chosen so that the budget lasts for this many episodes."""
SAMPLES = (16, 32)
ROUNDS_PER_HORIZON = 6
LONGEST_INTERVAL = 7
WINDOW = 1.5
"""As a multiple of the learner's horizon, 1/(1 − γ)."""
WINDOW_STEPS = (60, 300)
CALL_WORK = 60
"""What a call of `step` costs beside its physics, in the units of the bridge's estimate of that."""
HIDDEN_ENGINE_WORK = 300
SIMPLEST_WORK = 100


class SinglePlans:
    def __init__(self, subject: Subject, clocks: np.ndarray) -> None:
        self.subject = subject
        self.clocks = clocks
        about = subject.about
        branch = subject.call("branch", seed=subject.effort.seed)
        self._replays: bool = branch["replays"]
        work = branch["work"] * (about.period / about.timestep if about.period and about.timestep else 1)
        if self._replays and not work:
            work = HIDDEN_ENGINE_WORK
        self.step_cost: float = max(1, (CALL_WORK + work) / SIMPLEST_WORK)
        """What one world's step costs, against a step of the simplest environment."""
        self._allowed = PLANNING_SHARE * subject.effort.steps / (self.step_cost * about.worlds)
        self._spent = 0
        self.horizon = min(horizon_for(about.period), subject.horizon)
        self._interval = int(np.clip(round(self.horizon / ROUNDS_PER_HORIZON), 1, LONGEST_INTERVAL))
        self.window = min(int(np.clip(WINDOW / (1 - subject.effort.gamma), *WINDOW_STEPS)), subject.horizon)
        self._episodes: list[PlannedEpisode] = []
        self._guided = False
        self._too_dear = ""

    def plan(
        self, seed: int, aim: Aim, steps: int | None = None, noise: int = 0
    ) -> tuple[np.ndarray, list[Episode]] | None:
        """Plan an episode in each world and play it. Give its actions too, or None if the budget does not allow it."""
        subject = self.subject
        steps = steps or self.window
        # Without a snapshot, each sample first plays half an episode on average.
        per_sample = self.horizon + (steps // 2 if self._replays else 0)
        rounds = math.ceil((steps - aim.lead_in) / self._interval)
        samples = int(np.clip(self._allowed / EPISODES / (rounds * per_sample), *SAMPLES))
        cost = rounds * samples * per_sample
        if self._spent + cost > self._allowed:
            if not self._episodes:
                needed = math.ceil(subject.effort.steps * EPISODES * cost / self._allowed)
                self._too_dear = f"Planning costs too much in this environment. It would need --steps {needed}."
            return None
        spare_rounds = 0
        if aim.target and subject.objective.kind == "tracking":
            spare_rounds = min(rounds, int((self._allowed - self._spent - cost) / (samples * per_sample)))
        budget = Budget(steps, self.horizon, self._interval, samples, spare_rounds)
        planned = plan(subject, seed, [aim] * subject.about.worlds, budget, noise)
        self._spent += planned.rounds * samples * per_sample
        self._guided |= planned.guided
        episodes = [completed(subject, episode) for episode in subject.play(planned.actions, seed)]
        self._episodes += [self._record(seed, aim, episode) for episode in episodes]
        return planned.actions, episodes

    def record(self) -> Planning:
        return Planning(
            episodes=self._episodes,
            steps=self._spent * self.subject.about.worlds,
            replays=self._replays,
            guided=self._guided,
            problem="" if self._episodes else self._too_dear,
        )

    def _record(self, seed: int, aim: Aim, episode: Episode) -> PlannedEpisode:
        subject = self.subject
        return planned_episode(subject, aim, seed, episode, split(subject, episode, planned_return(subject, episode)))


def planned_return(subject: Subject, episode: Episode) -> float:
    """Give what an episode earns, with what follows a time-out only as far as that is known."""
    clocks = np.zeros(len(subject.channels), bool)
    earned = episode_return(episode, subject.effort.gamma, REST, clocks)
    return earned.low if earned.settled else discounted(episode.rewards, subject.effort.gamma)


def planned_episode(
    subject: Subject, aim: Aim, start: int, episode: Episode, returns: dict[str, float]
) -> PlannedEpisode:
    return PlannedEpisode(
        aim="objective" if aim.target else "contrary" if aim.contrary else "reward" if aim.term is None else "term",
        term=None if aim.term is None else subject.about.reward_terms[aim.term],
        start=start,
        lead_in=aim.lead_in,
        steps=len(episode),
        outcome=episode.outcome,
        score=episode.score,
        returns=returns,
    )
