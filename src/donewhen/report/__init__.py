"""Markdown and terminal output."""
