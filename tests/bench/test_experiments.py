import json
import subprocess
import sys

import cv2
import pytest
from typer.testing import CliRunner

from lsne_bench.cli import app
from lsne_bench.datasets.generated import generate
from lsne_bench.experiments import EXPERIMENTS
from lsne_bench.report import markdown_table
from lsne_bench.result import Table, estimate
from lsne_edge.errors import InputError


def bench(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def three_classes(tmp_path):
    data = generate(train=2)
    for number, (photo, label) in enumerate(zip(data.train.photos[:6], data.train.labels, strict=False)):
        folder = tmp_path / "photos" / data.classes[label]
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / f"{number}.png"), photo)
    return tmp_path / "photos"


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_runs_in_its_quick_form(name, tmp_path):
    assert bench("run", name, "--quick", "--out", tmp_path).exit_code == 0
    text = (tmp_path / "results.json").read_text()
    result = json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} among the results"))
    assert all(result[key] for key in ("data", "backbone", "scale", "hardware"))
    assert result["tables"] or result["plots"]
    assert all((tmp_path / f"{stem}.png").is_file() for stem in result["plots"])
    assert "| --- |" in (tmp_path / "results.md").read_text()
    assert str(tmp_path) not in text


@pytest.mark.parametrize("name", ["scenario-1", "deeper-3", "gmm-domain", "coarse-to-fine"])
def test_a_quick_run_fits_itself_to_few_classes_and_photos(name, three_classes, tmp_path):
    bench("run", name, "--quick", "--data", three_classes, "--out", tmp_path)
    result = json.loads((tmp_path / "results.json").read_text())
    assert "3 classes, 3 training and 3 test photos" in result["data"]
    assert any("stands in for" in line for line in result["differences"])


def test_a_full_run_refuses_too_few_classes(three_classes, tmp_path):
    with pytest.raises(InputError, match="5 base and 5 novel classes, but photos has 3"):
        bench("run", "deeper-2", "--data", three_classes, "--out", tmp_path)


@pytest.mark.parametrize(("change", "cause"), [("depth=2", "It has widths"), ("epochs=x", "whole number")])
def test_a_wrong_setting_is_explained(change, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        bench("run", "width", "--quick", "--set", change, "--out", tmp_path)


def test_without_the_desktop_extra_list_works_and_run_names_the_install_command(tmp_path):
    absent = "import sys; sys.modules.update(torch=None, matplotlib=None, scipy=None)"
    command = [sys.executable, "-c", f"{absent}; from lsne_bench.cli import main; main()"]
    assert "scenario-3" in subprocess.check_output([*command, "list"], text=True)
    done = subprocess.run([*command, "run", "width", "--out", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert 'pip install ".[cpu,desktop]"' in done.stderr


def test_intervals_are_students_and_names_stay_text():
    assert estimate([1, 2, 3]).margin == pytest.approx(4.303 / 3**0.5, rel=1e-3)
    table = Table("", ["a|b\n<i>"], [[estimate([4])]])
    assert markdown_table(table) == "| a\\|b \\<i> |\n| --- |\n| 4.0 |"
