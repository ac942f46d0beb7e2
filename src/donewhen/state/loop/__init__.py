"""The cursor, new evidence, the decision table and the envelope: pure functions over frozen values."""
