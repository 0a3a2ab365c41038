"""Review: doubtful rows in order, and decisions about them that last."""
