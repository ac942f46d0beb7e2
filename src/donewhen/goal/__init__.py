"""The goal file as pydantic models, and its loading."""
