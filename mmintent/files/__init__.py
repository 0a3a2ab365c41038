"""Reading and writing files of general kinds: tables, YAML, JSON and downloads."""
