"""What the names of a scene stand for: its entities, and the parts of its robots."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import mujoco
import numpy as np

from envassay.assets.scene import names
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import Entity, Scene
from envassay.manifests.inputs.robot import Embodiment

Pair = tuple[str, str]
SAFETY_FILE = "robot/safety.yaml"


def subtree(model: mujoco.MjModel, root: int) -> list[int]:
    found = {root}
    for body in range(root + 1, model.nbody):  # a parent always comes before its children
        if model.body_parentid[body] in found:
            found.add(body)
    return sorted(found)


def collides(model: mujoco.MjModel, geom: int) -> bool:
    return bool(
        model.geom_contype[geom] or model.geom_conaffinity[geom] or geom in (*model.pair_geom1, *model.pair_geom2)
    )


def watched_sites(embodiment: Embodiment) -> list[str]:
    """List the sites whose place and speed are limited: the arm's tool or the moving base, and then further tools."""
    return [names.TOOL, *(names.tool_site(name) for name, group in embodiment.groups.items() if group.tool)]


@dataclass(frozen=True)
class Parts:
    """Bodies have the model's names here. Users' names lack the prefix that a drafted scene gives its robot."""

    model: mujoco.MjModel
    entities: Sequence[Entity]
    embodiment: Embodiment
    prefix: str
    object: str | None
    support: str

    @staticmethod
    def of(model: mujoco.MjModel, scene: Scene) -> "Parts":
        return Parts(model, scene.entities, scene.embodiment, scene.prefix, scene.object, scene.support)

    @cached_property
    def robots(self) -> dict[str, list[str]]:
        """Give the bodies of each robot, with the top of its tree first."""
        found = {}
        for entity in self.entities:
            if entity.kind == "robot" and entity.body:
                found[entity.name] = self._named(subtree(self.model, self.model.body(entity.body).id))
            elif entity.kind == "robot":
                bodies = self._named(range(self.model.nbody))
                top = self.model.body(self.model.body_rootid[self._body_of(self.embodiment.joints[0].name)]).name
                found[entity.name] = [top, *(body for body in bodies if body.startswith(self.prefix) and body != top)]
        return found

    @cached_property
    def solid_robot_bodies(self) -> list[str]:
        model = self.model
        solid = self._named(model.geom_bodyid[geom] for geom in range(model.ngeom) if collides(model, geom))
        own = {body for bodies in self.robots.values() for body in bodies}
        return [body for body in dict.fromkeys(solid) if body in own]

    @cached_property
    def others(self) -> dict[str, Entity]:
        """Give the entities that are no robots."""
        return {entity.name: entity for entity in self.entities if entity.kind != "robot"}

    @cached_property
    def hands(self) -> dict[str, list[str]]:
        """Give, for each group that has a tool, every body from its last joint on."""
        groups = self.embodiment.joint_groups
        wrists = {name: self._body_of(group.joints[-1].name) for name, group in groups.items() if group.tool}
        return {name: self._named(subtree(self.model, wrist)) for name, wrist in wrists.items()}

    @cached_property
    def robot_names(self) -> dict[str, list[str]]:
        """Give the bodies that each name of a robot, or of a part of one, stands for."""
        every = [body for bodies in self.robots.values() for body in bodies]
        found = {body.removeprefix(self.prefix): [body] for body in every}
        for name, group in self.embodiment.groups.items():
            found[name] = self._named(subtree(self.model, self._body_of(group.joints[0].name)))
        found |= {names.gripper_of(group): bodies for group, bodies in self.hands.items()}
        if self.hands:
            found[names.GRIPPER] = [body for bodies in self.hands.values() for body in bodies]
        elif self.embodiment.base:
            found[names.GRIPPER] = every
        if self.embodiment.feet:
            found[names.FEET] = [self.prefix + foot.body for foot in self.embodiment.feet.values()]
        return found | self.robots | {"robot": every}

    @cached_property
    def other_names(self) -> dict[str, list[str]]:
        """Give the entities that each name of an object or a fixture stands for."""
        found = {names.GROUND: [name for name, entity in self.others.items() if entity.kind == "fixture"]}
        found |= {name: [name] for name in self.others}
        # The built-in terms ask for these two, whatever a whole scene calls them.
        if self.support in self.others:
            found[names.TABLE] = [self.support]
        if self.object:
            found[names.OBJECT] = [self.object]
        return found

    def bodies_of(self, entity: Entity) -> list[int]:
        """List an object's or a fixture's bodies. A fixture that carries a robot is its own body alone."""
        if entity.body is None:
            return []
        top = self.model.body(entity.body).id
        tree = subtree(self.model, top)
        carries_a_robot = not set(self._named(tree)).isdisjoint(self.robot_names["robot"])
        return [top] if carries_a_robot else tree

    def geoms_of(self, entity: Entity) -> list[int]:
        if entity.geom:
            return [self.model.geom(entity.geom).id]
        own = np.flatnonzero(np.isin(self.model.geom_bodyid, self.bodies_of(entity))).tolist()
        return [geom for geom in own if collides(self.model, geom)]

    @cached_property
    def outer_pairs(self) -> list[Pair]:
        """List each robot's bodies beside every other entity, and each object beside every later one and fixture."""
        pairs = list(product(self.solid_robot_bodies, self.others))
        for (_, bodies), (other, _) in combinations(self.robots.items(), 2):
            pairs += [(body, other) for body in bodies if body in self.solid_robot_bodies]
        moving_first = sorted(self.others.values(), key=lambda entity: entity.kind == "fixture")
        pairs += [(one.name, other.name) for one, other in combinations(moving_first, 2) if one.kind != "fixture"]
        return pairs

    def pairs_between(self, one: str, other: str) -> list[Pair] | None:
        """List the outer pairs that make up the contact between two names, or give None if they do not cover it."""
        for first, second in ((one, other), (other, one)):
            sides = self.other_names.get(first) or self.robot_names.get(first)
            if sides is not None and second in self.other_names:
                wanted = set(product(sides, self.other_names[second]))
                return [pair for pair in self.outer_pairs if pair in wanted or pair[::-1] in wanted]
        for first, second in ((one, other), (other, one)):
            if first in self.robot_names and second in self.robots:
                pairs = [(body, second) for body in self.robot_names[first] if body in self.solid_robot_bodies]
                if pairs and set(pairs) <= set(self.outer_pairs):
                    return pairs
        return None

    def top_of(self, name: str, file: str, field: str) -> tuple[str, bool]:
        """Give the body that a name stands for, and whether it stands for all that hangs from that body too."""
        bodies = self.robot_names.get(name)
        if bodies is None and mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, name) >= 0:
            bodies = [name]
        if not bodies:
            known = ", ".join([*self.other_names, *self.robot_names])
            raise InputError(file, field, f"{name!r} is no entity, body or part of a robot; the scene has {known}")
        tree = set(self._named(subtree(self.model, self.model.body(bodies[0]).id)))
        if len(bodies) > 1 and name not in self.robots and tree != set(bodies):
            raise InputError(file, field, f"{name!r} is not one branch of a robot; name its bodies or its groups")
        return bodies[0], len(bodies) > 1

    def legal_inner_pairs(self, legal: Iterable[Pair]) -> dict[str, list[Pair]]:
        """Sort the legal contacts within each robot so that no contact is counted twice. Others are left out."""
        sides: dict[Pair, tuple[set[str], set[str]]] = {}
        for pair in self._each_gripper(legal):
            if self.pairs_between(*pair) is None:
                one, other = (self._bodies_named(name) for name in pair)
                sides[pair] = (one, other)
        covered = {pair: {frozenset(bodies) for bodies in product(*sides[pair])} for pair in sides}
        inner: dict[str, list[Pair]] = {robot: [] for robot in self.robots}
        counted: set[frozenset[str]] = set()
        for pair in sorted(covered, key=lambda each: -len(covered[each])):
            if covered[pair] <= counted:
                continue
            bodies = set.union(*sides[pair])
            robot = next((robot for robot, own in self.robots.items() if bodies <= set(own)), None)
            if robot is None or covered[pair] & counted:
                problem = "overlaps another pair" if robot else "needs a whole robot on one side"
                raise InputError(SAFETY_FILE, "legal_contacts", f"[{pair[0]}, {pair[1]}] {problem}")
            inner[robot].append(pair)
            counted |= covered[pair]
        return inner

    def _each_gripper(self, pairs: Iterable[Pair]) -> Iterable[Pair]:
        """Read a gripper's contact with itself as that of each gripper, and a robot's likewise."""
        for pair in pairs:
            if pair == (names.GRIPPER, names.GRIPPER):
                yield from ((names.gripper_of(group),) * 2 for group in self.hands)
            elif pair == ("robot", "robot"):
                yield from ((robot, robot) for robot in self.robots)
            else:
                yield pair

    def _bodies_named(self, name: str) -> set[str]:
        self.top_of(name, SAFETY_FILE, "legal_contacts")
        return set(self.robot_names.get(name, [name]))

    def _body_of(self, joint: str) -> int:
        return int(self.model.joint(self.prefix + joint).bodyid[0])

    def _named(self, bodies: Iterable[int]) -> list[str]:
        return [self.model.body(body).name for body in bodies]
