"""Running a model: batches, decisions, and a stored run put to use."""
