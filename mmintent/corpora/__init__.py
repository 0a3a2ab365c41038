"""From source files to a prepared corpus."""
