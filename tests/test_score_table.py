import json

import numpy as np
import pytest
from scipy.stats import trim_mean

from envassay.manifests.errors import InputError
from envassay.stats.table import MAX_TABLE_BYTES, read_scores, summarise

HEADER = "method,task,run,score\n"
ROWS = [
    "PPO,lift,0,0.001\n",
    "PPO,lift,1,0.75\n",
    "PPO,lift,2,1.125\n",
    "PPO,open door,0,-0.5\n",
    "PPO,open door,1,1234.5\n",
    "PPO,open door,2,2\n",
]
CLEAN = HEADER + "".join(ROWS)
SCORES = [0.001, 0.75, 1.125, -0.5, 1234.5, 2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(change(line.split(",")) + "\n" for line in CLEAN.splitlines())


SAME_TABLE = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "header case and spaces": " Method , TASK,Run ,Score\n" + "".join(ROWS),
    "column order": each_line(lambda cells: ",".join(reversed(cells))),
    "extra columns": each_line(lambda cells: ",".join(["", *cells, '"a, b"'])),
    "padded quotes": each_line(lambda cells: " , ".join(f'"{cell}"' for cell in cells) + " "),
    "trailing separators": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": 'Scores for the 6" gripper; draft,,,\n\n' + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "decimal commas": EUROPEAN,
    "quoted decimal commas": each_line(lambda cells: ",".join(f'"{cell}"'.replace(".", ",") for cell in cells)),
    "exponents": CLEAN.replace("0.001", "1e-3").replace("1234.5", "1.2345E+03"),
    "typed numbers": CLEAN.replace("0.75", "+.75").replace("-0.5", "−0.50"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "european thousands": EUROPEAN.replace("1234,5", "1.234,5"),
    "spaced thousands": EUROPEAN.replace("1234,5", "1\u202f234,5"),
    "no-break space": CLEAN.replace("open door", "open\xa0door", 1),
    "row order": HEADER + "".join(reversed(ROWS)),
    "joined files": HEADER + "".join(ROWS[:3]) + "\ufeff" + HEADER + "".join(ROWS[3:]),
}


@pytest.fixture
def table(tmp_path):
    def write(text):
        path = tmp_path / "scores.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_a_clean_table(table):
    scores = read_scores(table(CLEAN))["PPO"]
    assert {task: list(runs) for task, runs in scores.items()} == {"lift": SCORES[:3], "open door": SCORES[3:]}
    summary = json.loads(json.dumps(summarise(table(CLEAN))))["methods"]["PPO"]
    assert summary["iqm"] == pytest.approx(trim_mean(SCORES, 0.25))
    assert summary["interval"][0] < summary["iqm"] < summary["interval"][1]
    assert (summary["runs"], summary["tasks"], summary["notes"]) == (3, 2, [])


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_another_way_to_save_it_gives_the_same_summary(table, variant):
    assert summarise(table(SAME_TABLE[variant])) == summarise(table(CLEAN))


@pytest.mark.parametrize(("text", "score"), [("1,234E+03", 1234), ("1 234,567", 1234.567), ("1.234.567", 1234567)])
def test_a_lone_number_can_settle_the_decimal_mark(table, text, score):
    assert read_scores(table(f"method;task;run;score\nPPO;lift;0;{text}"))["PPO"]["lift"] == [score]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", None, "no header"),
        ("".join(ROWS), None, "no header"),
        (HEADER, 1, "no scores"),
        ("Results\n" + CLEAN.replace("run", "seed"), 2, "lacks run"),
        (CLEAN.replace("score", "score,Score"), 1, "two columns are named score"),
        (ROWS[0] + HEADER + ROWS[1], 1, "above the header"),
        (CLEAN + ROWS[1], 8, "also on line 3"),
        (CLEAN + "ppo,lift,3,1\n", 8, "is nearly 'PPO' of line 2"),
        (CLEAN + "PPO,lift.,3,1\n", 8, "is nearly 'lift'"),
        (CLEAN + "PPO,lift,3,\n", 8, "has no score"),
        (CLEAN + "Total,,,1238\n", 8, "has no task"),
        (CLEAN + "PPO,lift,3,0,5\n", 8, "has 5 cells"),
        ("method,task,run,score,note\nPPO,lift,0,0,5,\n", 2, "has 6 cells"),
        ('method,task,run,score,note\nPPO,lift,0,1,"open\nPPO,lift,1,2,\n', 2, "quotation marks"),
        ('method,task,run,score,note\nPPO,lift,0,1,"two\nlines"\nPPO,lift,1,x,\n', 4, "not a finite number"),
        *[
            (f"{CLEAN}PPO,lift,3,{bad}\n", 8, "not a finite number")
            for bad in ("nan", "-inf", "#N/A", "1_0", ".", "5%")
        ],
        (CLEAN + "PPO,lift,3,1e999\n", 8, "past the limit"),
        (CLEAN + 'PPO,lift,3,"0,5"\n', 8, "one mark throughout"),
        (CLEAN + 'PPO,lift,3,"1,234"\n', 8, "write 1234 or 1.2340"),
        (EUROPEAN + "PPO;lift;3;1.234\n", 8, "ambiguous"),
        ("method;task;run;score\nPPO;lift;0;950\nPPO;lift;1;1,234\n", 3, "ambiguous"),
        ("method;task;run;score\nPPO;lift;0;950\nPPO;lift;1;1.234\n", 3, "ambiguous"),
        (CLEAN.encode("utf-16"), None, "save it as UTF-8"),
    ],
    ids=lambda value: str(value)[-28:],
)
def test_a_mistake_is_reported_with_its_file_line_and_cause(table, text, line, cause):
    path = table(text)
    with pytest.raises(InputError, match=cause) as caught:
        read_scores(path)
    assert (caught.value.file, caught.value.field) == (str(path), line and f"line {line}")


def test_a_file_past_the_size_limit_is_refused(table):
    with pytest.raises(InputError, match=f"{MAX_TABLE_BYTES:,} bytes"):
        read_scores(table(CLEAN + "\n" * MAX_TABLE_BYTES))


def test_uneven_coverage_is_summarised_with_notes(table):
    methods = summarise(table(CLEAN + "PPO,lift,3,0.25\nSAC,lift,0,0.5\n"))["methods"]
    assert methods["PPO"]["iqm"] == pytest.approx(trim_mean([*SCORES, 0.25], 0.25))
    assert methods["PPO"]["runs"] == 3
    (uneven,) = methods["PPO"]["notes"]
    assert "from 3 (open door) to 4 (lift)" in uneven
    one_run, fewer_tasks = methods["SAC"]["notes"]
    assert "one run (lift)" in one_run
    assert "1 of the file's 2 tasks" in fewer_tasks


def test_atari_100k_reproduces_the_reference_figures(data):
    methods = summarise(data / "scores" / "atari100k.csv")["methods"]
    for name, runs, iqm, interval, others in [
        ("SPR", 100, 0.3366, (0.326, 0.348), (0.616, 0.396, 0.577)),
        ("SimPLe", 5, 0.1296, (0.100, 0.168), (0.332, 0.134, 0.729)),
    ]:
        summary = methods[name]
        assert (summary["runs"], summary["tasks"], round(summary["iqm"], 4)) == (runs, 26, iqm)
        assert tuple(np.round([summary[key] for key in ("mean", "median", "optimality_gap")], 3)) == others
        assert summary["interval"] == pytest.approx(interval, abs=0.002)  # the reference drew other resamples
