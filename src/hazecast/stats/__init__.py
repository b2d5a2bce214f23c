"""Statistical models and metrics on arrays, independent of files and studies."""
