"""donewhen ends an agent's loop only on proof. The flows are in `donewhen.flows`."""
