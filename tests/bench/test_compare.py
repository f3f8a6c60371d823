import json
import shutil

import pytest
from click.testing import CliRunner

from tests.bench import compare
from tests.corpora import data_path


@pytest.mark.slow
def test_a_toy_run_prints_and_plots_every_system(tmp_path):
    if not shutil.which("c2enc"):
        pytest.skip("needs Codec 2's c2enc and c2dec")
    saved, picture = tmp_path / "results.json", tmp_path / "errors.svg"
    arguments = ["commands", "an4", "--limit", 8, "--data", data_path("corpora").parent]
    arguments += ["--json", saved, "--plot", picture]
    result = CliRunner().invoke(compare.main, list(map(str, arguments)), catch_exceptions=False)

    measurements = json.loads(saved.read_text())
    assert [each["system"] for each in measurements] == [*list(compare.SYSTEMS)[:5], *compare.ON_EVERY_ROW]
    assert all(each["percent"] < 70 and each["cpu"] > 0 for each in measurements)
    assert result.stdout.count("| an4 |") == 2 and "PocketSphinx" in picture.read_text()
