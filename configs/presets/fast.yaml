# The paper's design, slimmed and sized to what the sonar resolves. Trains in minutes on a CPU.
network:
  depth: 0.33
  width: 0.25
  max_channels: 128  # before the width: 16 channels, then 32 throughout
  box_bins: 4        # a fish spans a few cells, so four distance bins do the work of sixteen
  long_side_px: 288  # about one pixel a beam at mid range
  slim: true
  motion: true
recipe:
  optimiser: AdamW
  learning_rate: 0.008
  momentum: 0.9
  weight_decay: 0.01
  batch: 8
  epochs: 80
  patience: 40
  gain: 0.3
  transplants: 12
estimator: auto
frames_per_s: 1
