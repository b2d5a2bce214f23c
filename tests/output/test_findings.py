"""Writing findings to a directory."""

import pandas as pd
import pytest

from hazecast.core.errors import InputError
from hazecast.output import charts
from hazecast.output.findings import Findings

TABLE = pd.DataFrame({"input": ["$a^$", "=b"], "importance": [2.0, 1.0], "lower": 0.5, "upper": 3.0})


def test_write_replaces_all_previous_findings(tmp_path):
    directory = tmp_path / "findings"
    Findings({"old": TABLE}).write(directory)
    figures = {"bars": charts.draw_importance_bars(TABLE, "Title")}
    Findings({"new": TABLE}, figures, ["A note."]).label_simulated(simulated=True).write(directory)
    assert {path.name for path in directory.iterdir()} == {"new.csv", "bars.png", "bars.svg", "notes.txt"}
    assert "simulated data.\nA note." in (directory / "notes.txt").read_text()
    assert figures["bars"].get_suptitle() == "Title (simulated data)"
    assert pd.read_csv(directory / "new.csv")["input"].tolist() == ["$a^$", "'=b"]


@pytest.mark.parametrize("file_name", ["user.csv", "notes.txt", ".hidden"])
def test_write_raises_when_directory_contains_foreign_file(tmp_path, file_name):
    directory = tmp_path / "findings"
    Findings({"old": TABLE}).write(directory)
    (directory / file_name).write_text("user content")
    with pytest.raises(InputError, match="contains other files"):
        Findings().write(directory)
    assert (directory / file_name).read_text() == "user content"
