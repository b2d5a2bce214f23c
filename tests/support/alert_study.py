"""Constants and helpers for the alert tests."""

import pandas as pd

SECRET = "s3cret-t0ken"
RECIPIENTS_TOML = '[recipients]\nschools = "${SCHOOLS}"\npolice = "${POLICE}"\n'
# The local time in this zone is about noon, so that no test runs across its midnight.
TIMEZONE = f"Etc/GMT{pd.Timestamp.now('UTC').hour - 12:+d}"
TODAY = pd.Timestamp.now(TIMEZONE).tz_localize(None).normalize()


def list_title_prefixes(titles):
    """Return the text before the colon of each title, or "Alert" if it has no colon."""
    return [title.partition(":")[0] if ":" in title else "Alert" for title in titles]
