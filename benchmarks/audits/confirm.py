"""PYTHON benchmarks/audits/confirm.py NAME...: the direct experiment behind each listed finding.

It imports nothing of envassay. Run it with the interpreter that has the environment.
"""

import sys

import numpy as np


def make(name, **arguments):
    import gymnasium

    if name.startswith(("Fetch", "PointMaze")):
        import gymnasium_robotics  # noqa: F401
    if name.startswith("Meta-World"):
        import metaworld  # noqa: F401
    if name.startswith("Panda"):
        import panda_gym  # noqa: F401
    return gymnasium.make(name, **arguments)


def idle(env, steps):
    for _ in range(steps):
        info = env.step(np.zeros(env.action_space.shape, np.float32))[4]
    return info


def constant(name, **arguments):
    env = make(name, **arguments)
    seen = []
    env.action_space.seed(0)
    for seed in range(10):
        env.reset(seed=seed)
        seen += [env.step(env.action_space.sample())[0] for _ in range(40)]
    print(f"{name}: constant channels {np.flatnonzero(np.ptp(seen, axis=0) < 1e-9).tolist()}")


def overlap(name, seeds):
    env = make(name)
    depths = []
    for seed in range(seeds):
        env.reset(seed=seed)
        depths.append(max([0, *(-contact.dist for contact in env.unwrapped.data.contact)]))
    print(f"{name}: {sum(depth > 0.002 for depth in depths)} of {seeds} starts overlap, by up to {max(depths):.4f} m")


def drift(name, bodies, starts=8, **arguments):
    env = make(name, **arguments)
    data = env.unwrapped.data
    moved = []
    speeds = []
    for seed in range(starts):
        env.reset(seed=seed)
        start = np.array([data.body(body).xpos for body in bodies])
        for _ in range(round(1 / env.unwrapped.dt)):
            idle(env, 1)
            moved.append(np.linalg.norm([data.body(body).xpos for body in bodies] - start, axis=1))
        speeds.append(np.linalg.norm(data.qvel[-6:-3]))
    print(f"{name}: {bodies} drift by up to {np.max(moved, 0).round(4)} m; the last ends at {max(speeds):.4f} m/s")


def idle_successes(name):
    env = make(name)
    lucky = [seed for seed in range(256) if env.reset(seed=seed) and idle(env, 1)["is_success"]]
    print(f"{name}: one zero action succeeds with seeds {lucky}")


def replay(name, **arguments):
    env = make(name, **arguments)
    print(f"{name}: two resets with seed 0 differ by {np.abs(env.reset(seed=0)[0] - env.reset(seed=0)[0]).max():.3f}")


def successes_at_reset(name):
    env = make(name)
    lucky = [seed for seed in range(256) if env.reset(seed=seed)[1]["is_success"]]
    print(f"{name}: the reset itself reports success with seeds {lucky}")


def unseeded_replay(name):
    env = make(name)
    goals = [env.reset(seed=0) and env.reset()[0]["desired_goal"] for _ in range(2)]
    print(f"{name}: the goal of the reset that follows seed 0 differs by {np.abs(goals[0] - goals[1]).max():.3f} m")


def buffers(task, env):
    import torch

    env.reset(seed=0)
    action = torch.ones(env.action_space.shape)
    kept = env.step(action)[1:4]
    reward = kept[0].clone()
    again = env.step(-action / 2)[1:4]
    shared = [first.data_ptr() == second.data_ptr() for first, second in zip(kept, again, strict=True)]
    print(
        f"{task}: a kept reward goes from {reward[0]:.5f} to {kept[0][0]:.5f}; reward and flags share memory: {shared}"
    )


def mjlab_environment(task):
    import mjlab.tasks  # noqa: F401
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    config = load_env_cfg(task)
    config.scene.num_envs = 16
    for group in config.observations.values():
        group.enable_corruption = False
    return ManagerBasedRlEnv(config, "cpu")


def mjlab_task(task, bodies=()):
    """Look at its buffers, and at how far some bodies move in the second after a reset."""
    import torch

    env = mjlab_environment(task)
    buffers(task, env)
    if not bodies:
        return
    ids = [env.sim.mj_model.body(body).id for body in bodies]
    env.reset(seed=0)
    start = env.sim.wp_data.xpos.numpy()[:, ids].copy()
    moved = []
    for _ in range(round(1 / env.step_dt)):
        env.step(torch.zeros(env.action_space.shape))
        moved.append(np.linalg.norm(env.sim.wp_data.xpos.numpy()[:, ids] - start, axis=-1))
    print(f"{task}: {bodies} drift by up to {np.max(moved, (0, 1)).round(4)} m")


def go1():
    task = "Mjlab-Velocity-Flat-Unitree-Go1"
    env = mjlab_environment(task)
    buffers(task, env)
    warp_overlap(task, env)
    swing_height_memory(task, env)


def warp_overlap(task, env):
    data = env.sim.wp_data
    depths = []
    for seed in range(16):
        env.reset(seed=seed)
        depths.append(-data.contact.dist.numpy()[: data.nacon.numpy()[0]].min(initial=0))
    print(f"{task}: the deepest overlap in {16 * env.num_envs} starts is {max(depths):.4f} m")


def swing_height_memory(task, env):
    import torch

    term = env.reward_manager.get_term_cfg("foot_swing_height").func
    env.reset(seed=0)
    env.step(torch.zeros(env.action_space.shape))
    before = term.peak_heights.clone()
    env.reset(seed=0)
    kept = torch.equal(before, term.peak_heights)
    print(f"{task}: a reset keeps the feet's peak heights, of up to {before.max():.3f} m: {kept}")


def isaac_cartpole():
    import runpy
    from pathlib import Path

    import gymnasium
    from isaaclab.app import launch_simulation
    from isaaclab_tasks.utils.hydra import resolve_presets

    registered = runpy.run_path(Path(__file__).parents[2] / "tests/external/isaac_cartpole.py")
    config = resolve_presets(registered["env_cfg"]())
    config.scene.num_envs = 16
    config.sim.device = "cpu"
    config.sim.physics.use_cuda_graph = False
    with launch_simulation(config):
        buffers("Isaac-Cartpole", gymnasium.make("Isaac-Cartpole-Local", cfg=config).unwrapped)


REACH = {"env_name": "reach-v3"}
EXPERIMENTS = {
    "gymnasium": lambda: (*map(constant, ("Reacher-v4", "Pusher-v5", "Ant-v5")), overlap("HalfCheetah-v5", 256)),
    "robotics-1.2.4": lambda: idle_successes("FetchPickAndPlace-v2"),
    "pybullet": lambda: (
        successes_at_reset("PandaReach-v3"),
        idle_successes("PandaReach-v3"),
        unseeded_replay("PandaReach-v3"),
    ),
    "robotics-1.3.1": lambda: (
        overlap("FetchPickAndPlace-v3", 8),
        drift("FetchPickAndPlace-v3", ["robot0:gripper_link", "object0"]),
    ),
    "robotics-1.4.2": lambda: idle_successes("FetchPickAndPlace-v4"),
    "metaworld": lambda: (
        replay("Meta-World/MT1", **REACH),
        constant("Meta-World/MT1", **REACH),
        drift("Meta-World/MT1", ["hand", "obj"], 50, **REACH),
    ),
    "mjlab": lambda: (
        mjlab_task("Mjlab-Cartpole-Balance"),
        mjlab_task("Mjlab-Lift-Cube-Yam", ["cube/cube", "robot/camera_d405"]),
    ),
    "go1": go1,
    "isaaclab": isaac_cartpole,
}

if __name__ == "__main__":
    if not sys.argv[1:] or set(sys.argv[1:]) - set(EXPERIMENTS):
        sys.exit(f"Name one or more of {', '.join(EXPERIMENTS)}")
    for wanted in sys.argv[1:]:
        EXPERIMENTS[wanted]()
