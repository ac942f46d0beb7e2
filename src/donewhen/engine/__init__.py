"""The embedded server, the cursor store and the claim."""
