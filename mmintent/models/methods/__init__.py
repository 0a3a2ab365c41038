"""One file for each method, with its `Settings` and its `Model`."""
