"""Each provider's form of requests, replies and streams."""
