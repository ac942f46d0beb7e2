"""The test runners: how to spot each, run it and read it, and what of it to protect."""
