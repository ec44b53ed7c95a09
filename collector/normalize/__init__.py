"""Facts about spans, put together as trajectories. Nothing here knows a dialect."""
