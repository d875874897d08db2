"""Each rule adds a statement or a few to a draft. A module's RULES say how often each is chosen."""
