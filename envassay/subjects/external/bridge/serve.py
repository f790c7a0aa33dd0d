"""Answers the audit's requests until its pipe closes. Whatever the environment prints goes to standard error."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from . import targets, wire
from .declared import describe
from .errors import BadPolicy, Unsupported, Unusable
from .player import Player
from .readings import EVERY_STEP

BEAT_SECONDS = 0.05


class Server:
    def __init__(self, replies: IO[bytes]) -> None:
        self.replies = replies
        self.doing = ""
        self.last_beat = 0.0
        self.players: list[Player] = []
        self.policy: targets.UserPolicy | None = None

    def beat(self, doing: str) -> None:
        """A sign of life between two calls to the environment. Silence is a hang."""
        self.doing = doing
        if time.monotonic() - self.last_beat > BEAT_SECONDS:
            self.last_beat = time.monotonic()
            wire.send(self.replies, {"beat": True})

    def build(self, **target: Any) -> dict[str, Any]:
        adapter = targets.build(**target)
        if any(adapter.env is player.adapter.env for player in self.players):
            raise Unusable("its factory returns the same object each time")
        self.players.append(Player(adapter, self.beat))
        if "mujoco" in sys.modules:  # or MuJoCo would leave a log file in the user's folder
            sys.modules["mujoco"].set_mju_user_warning(partial(print, file=sys.stderr))
        return {}

    def load_policy(self, reference: str) -> dict[str, Any]:
        self.policy = targets.UserPolicy(reference)
        return {}

    def try_out(self) -> dict[str, Any]:
        """A few idle steps, after which the simulator that moved can be found."""
        player = self.players[0]
        shape = (1, player.adapter.worlds, player.adapter.actions.size)
        for seed in range(3):
            player.play(np.zeros(shape), seed)
            if simulators := player.adapter.simulators():
                player.simulators = simulators
                break
        try:
            player.play(np.zeros(shape), 0, read=[*EVERY_STEP, "parameters", "structure"])
        except Unsupported as error:
            player.simulators = None
            player.adapter.notes.append(f"Its MuJoCo state was found but could not be read: {error}")
        return describe(player)

    def describe(self) -> dict[str, Any]:
        return describe(self.players[0])

    def play(
        self, instance: int, interrupt: tuple[int, str] | None = None, follow: Any = None, **request: Any
    ) -> dict[str, Any]:
        player = self.players[instance]
        known = self.players[0].simulators
        if known and not player.simulators:
            player.simulators = player.adapter.simulators_like(known)
        last = np.arange(player.adapter.worlds) == player.adapter.worlds - 1
        resets = {
            "instance": lambda: self.players[1].adapter.reset(None),
            "world": lambda: player.adapter.reset_some(last),
            "every world": lambda: player.adapter.env.reset(),
        }
        return player.play(
            follow=follow,
            policy=None if follow is None else self.policy,
            interrupt=(interrupt[0], resets[interrupt[1]]) if interrupt else None,
            **request,
        )

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        self.doing = ""
        try:
            return getattr(self, request.pop("call"))(**request)
        except (Unusable, BadPolicy, Unsupported) as error:
            return {"error": type(error).__name__, "message": str(error), "doing": self.doing}
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            message = f"{type(error).__name__}: {error}{_place(error)}"
            return {"error": "raised", "message": message, "doing": self.doing}


def main() -> None:
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    if hasattr(signal, "SIGUSR1"):
        faulthandler.register(signal.SIGUSR1)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    server = Server(replies)
    with contextlib.suppress(EOFError, BrokenPipeError):
        wire.send(replies, {"ready": True})
        while True:
            wire.send(replies, server.answer(wire.receive(requests)))
    for player in server.players:
        with contextlib.suppress(Exception):
            player.adapter.close()


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _place(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    outside = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
    return f" (in {Path(outside[-1].filename).name}, line {outside[-1].lineno})" if outside else ""
