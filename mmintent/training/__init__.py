"""One loop for every method, and the stages and seeds around it."""
