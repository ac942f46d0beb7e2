"""The Prefect tasks, and the job that they share."""
