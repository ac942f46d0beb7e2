"""Git trees, files and child processes."""
