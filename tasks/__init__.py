"""The steps of the loop: admit, act, gate, decide, publish and ship. They take and return values, and never save."""
