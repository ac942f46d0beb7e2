"""Finds the installed packages that have changed, and installs them anew in a copy."""
