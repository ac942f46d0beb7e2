"""The rules of suspect source. Each reads one file, and yields the signs that it sees there."""
