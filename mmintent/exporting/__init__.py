"""Takes a corpus or a trained model out of the workspace."""
