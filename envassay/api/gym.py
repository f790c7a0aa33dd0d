"""A project as a Gymnasium `Env` and `VectorEnv`."""

import re
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from envassay.api.projects import Folder, built, make_environment
from envassay.manifests.evidence.safety import MONITORS
from envassay.manifests.evidence.variants import held_out_variants
from envassay.manifests.inputs.design import Scene
from envassay.manifests.record import Backend
from envassay.mdp.contexts import variant_contexts
from envassay.mdp.environment import Transition

Info = dict[str, Any]


def register(project: Folder) -> str:
    """Register the project and each held-out variant, and return the project's id. Doing so again changes nothing."""
    folder = Path(project).resolve()
    ledger = built(folder).ledger
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", ledger.request.name)) or "Project"
    variants = [None, *(variant.id for variant in held_out_variants(ledger.require(Scene).axes))]
    wanted = {
        f"envassay/{name}{f'-{variant}' if variant else ''}-v{ledger.request.version}": {
            "project": str(folder),
            "variant": variant,
        }
        for variant in variants
    }
    for known in (gymnasium.registry[each] for each in wanted if each in gymnasium.registry):
        if known.kwargs != wanted[known.id]:
            raise ValueError(
                f"{known.id} is already registered for something else; change the request's name or version"
            )
    for each in (each for each in wanted if each not in gymnasium.registry):
        gymnasium.register(
            each, f"{__name__}:Env", vector_entry_point=f"{__name__}:ProjectVectorEnv", kwargs=wanted[each]
        )
    return next(iter(wanted))


class Worlds:
    """What the two forms share."""

    def __init__(self, project: str, variant: str | None, count: int, backend: Backend | None) -> None:
        self.env = make_environment(project, count, backend)
        self.env.auto_reset = False
        self.variants = [each for each in held_out_variants(self.env.layout.scene.axes) if each.id == variant]
        if variant and not self.variants:
            raise ValueError(f"the project no longer has the variant {variant}")
        self.observation_space = Box(-np.inf, np.inf, self.env.reset(0)["policy"].shape[1:])
        self.action_space = Box(-1, 1, (self.env.action_size,))

    def contexts(self, random: np.random.Generator) -> Tensor | None:
        if not self.variants:
            return None
        return variant_contexts(self.variants, self.env.worlds, int(random.integers(2**31))).to(self.env.device)

    def reset(
        self, random: np.random.Generator, options: Info | None, mask: Tensor | None = None
    ) -> tuple[np.ndarray, Info]:
        """Start new episodes in the masked worlds, or in all, and leave the others as they are."""
        seed = int(random.integers(2**31))
        if mask is None:
            observation = self.env.reset(seed, context=self.contexts(random))
        else:
            self.env.reseed(seed, mask)
            observation = self.env.reset_worlds(mask, self.contexts(random))
        if options and "command" in options:
            observation = self.env.set_command(options["command"], mask)
        return observation["policy"].cpu().numpy(), {"critic": observation["critic"].cpu().numpy()}

    def step(self, action: np.ndarray) -> tuple[Transition, Info]:
        env = self.env
        given = torch.tensor(np.asarray(action), dtype=torch.float32, device=self.env.device)
        if given.shape != (env.worlds, env.action_size) or not given.isfinite().all():
            raise ValueError(f"an action is {env.action_size} finite numbers a world, not {action!r}")
        assert env.rewards
        result = env.step(given)
        values = {
            "critic": result.observation["critic"],
            "is_success": result.success,
            "cost": result.costs.sum(-1),
            **{f"reward_{name}": paid for name, paid in zip(env.rewards.terms, result.reward_terms.T, strict=True)},
            **{f"cost_{name}": cost for name, cost in zip(MONITORS, result.costs.T, strict=True)},
        }
        info = {name: value.cpu().numpy() for name, value in values.items()}
        by_success = result.success & result.terminated
        endings = torch.cat([by_success[:, None], result.failures], -1).cpu().numpy()
        reasons = np.array(["success", *env.failures])
        info["terminated_reason"] = np.array([", ".join(reasons[ended]) for ended in endings], object)
        info["truncated_reason"] = np.where(result.truncated.cpu(), "time_out", "").astype(object)
        return result, info


class Env(gymnasium.Env[np.ndarray, np.ndarray]):
    def __init__(
        self, project: str, variant: str | None = None, backend: Backend | None = None, render_mode: None = None
    ) -> None:
        self.worlds = Worlds(project, variant, 1, backend)
        self.observation_space = self.worlds.observation_space
        self.action_space = self.worlds.action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        observation, info = self.worlds.reset(self.np_random, options)
        return observation[0], {name: value[0] for name, value in info.items()}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, Info]:
        result, info = self.worlds.step(np.asarray(action)[None])
        own = {name: value[0] if value.ndim > 1 else value.item() for name, value in info.items()}
        own = {name: value for name, value in own.items() if not name.endswith("_reason") or value}
        observation = result.observation["policy"][0].cpu().numpy()
        return observation, float(result.reward), bool(result.terminated), bool(result.truncated), own


class ProjectVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """A world that ends is reset in the same step; its last observation is in `info["final_obs"]`."""

    def __init__(
        self, project: str, variant: str | None = None, num_envs: int = 1, backend: Backend | None = None
    ) -> None:
        self.worlds = Worlds(project, variant, num_envs, backend)
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = self.worlds.observation_space
        self.single_action_space = self.worlds.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        if not options or "reset_mask" not in options:
            super().reset(seed=seed)
            observation, info = self.worlds.reset(self.np_random, options)
            return observation, self._masked(info)
        chosen = _checked_mask(options["reset_mask"], self.num_envs)
        super().reset(seed=seed)
        mask = torch.tensor(chosen, device=self.worlds.env.device)
        observation, info = self.worlds.reset(self.np_random, options, mask)
        return observation, info | {f"_{name}": chosen for name in info}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        result, info = self.worlds.step(actions)
        info = self._masked(info)
        observation = result.observation
        done = result.terminated | result.truncated
        if done.any():
            ended = done.cpu().numpy()
            last = observation["policy"].cpu().numpy()
            info |= {"final_obs": last, "_final_obs": ended, "final_info": dict(info), "_final_info": ended}
            observation = self.worlds.env.reset_worlds(done, self.worlds.contexts(self.np_random))
            info["critic"] = observation["critic"].cpu().numpy()
        outputs = (observation["policy"], result.reward, result.terminated, result.truncated)
        seen, reward, terminated, truncated = (value.cpu().numpy() for value in outputs)
        return seen, reward, terminated, truncated, info

    def _masked(self, info: Info) -> Info:
        """Gymnasium marks under `_key` which worlds have a value."""
        everyone = np.ones(self.num_envs, bool)
        return info | {f"_{name}": value != "" if value.dtype == object else everyone for name, value in info.items()}


def _checked_mask(mask: object, worlds: int) -> np.ndarray:
    """Return a copy of a `reset_mask`, or raise the error that Gymnasium's own vector environments do."""
    if not isinstance(mask, np.ndarray):
        raise TypeError(f"options['reset_mask'] should be a numpy array, not a {type(mask).__name__}")
    if mask.shape != (worlds,):
        raise ValueError(f"options['reset_mask'] should have the shape ({worlds},), not {mask.shape}")
    if mask.dtype != np.bool_:
        raise TypeError(f"options['reset_mask'] should hold booleans, not {mask.dtype}")
    if not mask.any():
        raise ValueError("options['reset_mask'] should choose at least one world")
    return mask.copy()
