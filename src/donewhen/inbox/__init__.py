"""Snapshots and acknowledgment, for folders and for files."""
