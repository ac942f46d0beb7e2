"""What was approved: the protected paths, the known tests and the acceptances. Nothing here runs a check."""
