import shutil

import numpy as np
import pytest

from envassay.api.projects import built
from envassay.commands.posterior import infer
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.gates.lineage import lineage
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.rollouts import read_rollouts
from envassay.manifests.record import file_sha256
from envassay.pipeline.project import open_project
from envassay.stats.synthetic_likelihood import Replayed, fit_likelihood
from tests.faults.harness import replace_text
from tests.support.rollout_logs import trial, write_log


@pytest.mark.long
def test_the_likelihood_is_calibrated_and_finds_nothing_in_scatter():
    """The first parameter moves every number; the second moves none, among far more numbers than simulations."""
    errors = []
    spreads = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        parameters = random.uniform(-0.5, 0.5, (64, 2))
        truth = random.uniform(-0.5, 0.5)
        simulated = parameters[:, :1] + random.standard_normal((64, 150))
        observed = truth + 2 * random.standard_normal(150) + random.standard_normal(150)
        likelihood = fit_likelihood(parameters, [Replayed(observed, simulated, np.ones(150))], random)
        mean, covariance = likelihood.under(np.full(2, 10.0))
        errors.append((mean[0] - truth) / covariance[0, 0] ** 0.5)
        spreads.append(covariance.diagonal() ** 0.5)
    assert np.mean(np.abs(errors) < 1.645) >= 0.8
    assert np.median(spreads, axis=0)[0] < 0.4 and np.median(spreads, axis=0)[1] > 1


@pytest.mark.slow
def test_logs_narrow_the_mass_once_a_person_accepts_the_revision(project, envassay):
    log = project / "log.csv"
    envassay("posterior", project, "--example", log)
    result = envassay("posterior", project, log, "--json").json
    low, high = result["posterior"]["axes"][0]["range"]
    assert result["findings"]["mass"] == "informed" and 0.1 < low < 0.12 < high < 0.14
    attest_project(project, "a test")
    assert built(project).ledger.require(Scene).axis("mass").range == (0.08, 0.16)

    update_yaml(project / "measurements.yaml", {"posterior": result["id"]})
    attest_project(project, "a test")
    shutil.rmtree(project / "out")
    attest_project(project, "a test")
    ledger = built(project).ledger
    mass = ledger.require(Scene).axis("mass")
    assert mass.range == pytest.approx((low, high)) and mass.provenance == ("posterior", "posterior")
    assert file_sha256(log) in {origin.digest for origin in ledger.require(AssetEvidence).origins}
    assert lineage.judge(ledger, None).verdict == "pass"
    with pytest.raises(InputError, match="count twice"):
        infer(open_project(project), [log])
    with pytest.raises(InputError, match="another record of mass"):
        replace_text("measurements.yaml", "[0.08, 0.16]", "[0.09, 0.16]")(project)


@pytest.mark.long
def test_logs_beyond_the_record_and_an_axis_they_say_nothing_about(edited):
    folder = edited({"randomisation": {"centre_of_mass_z": [-1e-4, 1e-4]}})
    result = infer(open_project(folder), [write_log(folder, folder / "log.npz", {"mass": 0.3, "friction": 0.9}, 0, 3)])
    assert (result.findings["mass"], result.findings["centre_of_mass_z"]) == ("outside", "uninformed")
    assert result.posterior.axes[0].median == pytest.approx(0.3, abs=0.02)
    assert any("outside the recorded" in note for note in result.notes)


@pytest.mark.long
@pytest.mark.parametrize("fault", ["two objects", "efforts in other units"])
def test_logs_that_the_replays_do_not_reproduce_propose_nothing(project, fault):
    masses = (0.09, 0.15 if fault == "two objects" else 0.09, 0.09)
    logs = [write_log(project, project / f"{n}.npz", {"mass": m, "friction": 0.9}, n, 1) for n, m in enumerate(masses)]
    for path in logs if fault != "two objects" else ():
        np.savez(path, **{name: v * (10 if "effort" in name else 1) for name, v in dict(np.load(path)).items()})
    result = infer(open_project(project), logs)
    assert (result.status, result.id) == ("blocked", None) and not (project / "out/posterior").exists()


@pytest.mark.slow
def test_the_interval_covers_a_hidden_mass(project):
    trials = [trial(project, seed) for seed in range(20)]
    masses = [(hidden["mass"], result.posterior.axes[0]) for hidden, result in trials]
    assert sum(axis.interval[0] <= truth <= axis.interval[1] for truth, axis in masses) >= 16
    assert all(axis.width_share < 0.5 for _, axis in masses)


CLEAN = "episode,time,action_0\n" + "".join(f"a,{0.05 * n:.2f},{n / 16}\n" for n in range(12))


def read(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    rollouts, _ = read_rollouts([path], ["action_0"], [], 0.05)
    return [{name: values.tolist() for name, values in rollout.columns.items()} for rollout in rollouts]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Run of Tuesday\n\n" + CLEAN.upper().replace(",", "\t") + "\n\n",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",a remark\n"),
    ],
)
def test_a_log_as_people_save_it_reads_the_same(tmp_path, text):
    assert read(tmp_path / "saved.csv", text) == read(tmp_path / "clean.csv", CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("action_0", "action"), "lacks the columns action_0"),
        (CLEAN.replace("a,0.25,0.3125\n", ""), "missing or repeated after 0.2 s"),
        ("episode,time,action_0\n" + "".join(f"a,{50 * n},0\n" for n in range(12)), "log in seconds"),
        (CLEAN.replace("0.3125", "nan"), "line 7: action_0 'nan' is not a finite number"),
        ("".join(CLEAN.splitlines(True)[:4]), "rows; an episode may have"),
    ],
)
def test_a_mistake_in_a_log_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "log.csv", text)


def test_an_archive_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "log.npz", episode=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="plain NumPy arrays"):
        read(tmp_path / "log.npz")
