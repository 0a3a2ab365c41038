# The lengths at which the papers cut each corpus. Any other corpus gets 128 tokens and 500 frames.
mintrec: &mintrec
  text.max_tokens: 30
  video.max_frames: 230
  audio.max_frames: 480
mintrec-binary: *mintrec
mintrec2:
  text.max_tokens: 50
  video.max_frames: 180
  audio.max_frames: 400
meld-da:
  text.max_tokens: 70
  video.max_frames: 250
  audio.max_frames: 530
mosi:
  text.max_tokens: 50
mosei:
  text.max_tokens: 50
sample:
  text.max_tokens: 30
