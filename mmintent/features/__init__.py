"""From clips to features and transcripts."""
