"""Removal of an earlier run's alert files."""

from hazecast.web.stale_outputs import replace_run_alerts


def test_run_removes_its_earlier_alert_files_but_not_those_of_the_alert_command(tmp_path):
    def write_run_alerts(*names):
        with replace_run_alerts(tmp_path):
            for name in names:
                (tmp_path / name).write_text("from run")
        return sorted(path.name for path in tmp_path.glob("[!.]*"))

    write_run_alerts("alerts.txt")
    assert write_run_alerts("exercise.txt") == ["exercise.txt"]
    assert write_run_alerts("alerts.txt") == ["alerts.txt"]
    (tmp_path / "alerts.txt").write_text("from the alert command")
    assert write_run_alerts("exercise.txt") == ["alerts.txt", "exercise.txt"]
    assert write_run_alerts("alerts.txt") == ["alerts.txt"]
    assert write_run_alerts() == ["alerts.txt"]
