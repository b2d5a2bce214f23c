"""The `Study` class, and the functions that draft a study file and read its inputs."""
