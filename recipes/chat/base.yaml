note: |
  Nothing is trained. Every validation and test row is one request, so try --dry-run first.
  The text encoder only finds the train rows that a prompt shows.
method: chat
modalities: text
text.encoder: sentence-transformers/all-MiniLM-L6-v2
train.threshold: validation
