"""From an objective to a goal: an agent drafts requirements and tests in a copy, and the draft is tried."""
