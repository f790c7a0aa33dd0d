"""The request and the user's own terms, as people really write them."""

import pytest

from envassay.drafting.documents import update_yaml
from envassay.manifests.errors import InputError
from envassay.manifests.inputs.design import RewardDesign
from envassay.manifests.inputs.folders import read_request
from envassay.pipeline.project import open_project

CLEAN = "name: a\nscene:\n  object_xy: [0.5, 0]\n  home: {j: 0}\nruntime:\n  dt: 0.001\n"


def read(tmp_path, text):
    (tmp_path / "request.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_request(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", '"0.001"'),
        CLEAN.replace("  ", "\xa0\xa0"),
        f"---\n# a title\n\n{CLEAN}\n\n",
    ],
)
def test_spelling_does_not_change_the_request(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "  decimaton: 4\n", "runtime.decimaton: unknown key; did you mean 'decimation'"),
        (CLEAN + "Rewards: {}\n", "Rewards: unknown key; did you mean 'rewards'"),
        (CLEAN + "name: b\n", "duplicate key"),
        (CLEAN.replace("0.001", "0,001"), "runtime.dt: .*'0,001'"),
        (CLEAN.replace("0.001", ".nan"), "runtime.dt"),
        (CLEAN + "  seeds: [1, 1]\n", "runtime.seeds: lists the same entry twice"),
        (CLEAN + "rewards: {r: {term: success}}\n", "rewards.r.weight: is required"),
        (CLEAN + "format_version: 2\n", "format_version"),
        (CLEAN.replace("  dt", "\tdt"), "line 6"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("name: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("a: " + "[" * 100, "nested levels"),
        ("#" * 300_000, "larger than"),
        ("- a list\n", "should be a mapping"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_is_named_with_its_file_and_field(tmp_path, text, message):
    with pytest.raises(InputError, match=f"request.yaml: .*{message}"):
        read(tmp_path, text)


def pay(project, blueprint, term, files=(), **params):
    for name, text in dict(files).items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    update_yaml(project / "request.yaml", {"rewards": {"mine": {"term": term, "weight": 2, "params": params}}})
    opened = open_project(project)
    local = type(blueprint)(opened.store, blueprint.scene, "mujoco", 0.97)
    env = local.environment(2, local.rewards(opened.ledger.require(RewardDesign)))
    env.reset(0)
    return env.step(env.frame["action"]).reward.tolist()


def test_a_term_may_live_in_a_package_and_import_its_neighbours(project, blueprint):
    files = {
        "terms/mine.py": "from .scale import K\nimport offset\n"
        "def f(state, n):\n    return K * n + offset.B + state.held",
        "terms/scale.py": "K = 3",
        "offset.py": "\ufeffB = 1\r\n",
    }
    assert pay(project, blueprint, "terms.mine:f", files, n=5) == [32, 32]
    assert not list(project.rglob("__pycache__"))


def test_a_term_may_import_a_neighbour_when_it_is_called(project, blueprint):
    files = {"m.py": "def f(state):\n    import offset\n    return offset.B + state.held", "offset.py": "B = 1"}
    assert pay(project, blueprint, "m:f", files) == [2, 2]


@pytest.mark.parametrize(
    ("term", "source", "message"),
    [
        ("sucess", "", "rewards.mine.term: .*did you mean 'success'"),
        ("absent:f", "", "there is no absent.py"),
        ("m:g", "def f(state): ...", "no attribute 'g'"),
        ("m:f", "def f(:", "SyntaxError.*line 1"),
        ("m:f", "def f(state):\n    return state.objectpos", "m.py: line 2: AttributeError"),
        ("m:f", "def f(state): return 1.0", "not a float"),
        ("m:f", "def f(state): return state.tcp_pos", "one number a world, not 3"),
        ("m:f", "def f(state): raise SystemExit(0)", "m.py: line 1: SystemExit"),
    ],
)
def test_a_broken_term_is_named(project, blueprint, term, source, message):
    with pytest.raises(InputError, match=message):
        pay(project, blueprint, term, {"m.py": source})
