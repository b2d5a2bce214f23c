"""Result tables, charts and the `Findings` container."""
