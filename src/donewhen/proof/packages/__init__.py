"""Tells which changes to installed packages a fresh install of the project would not bring back."""
