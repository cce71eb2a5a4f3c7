# The published network, recipe and estimator. Training needs a GPU.
network:
  depth: 0.67
  width: 0.75
  max_channels: 768
  box_bins: 16
  long_side_px: 640
  square: true
recipe:
  optimiser: SGD
  learning_rate: 0.01
  momentum: 0.937
  weight_decay: 0.0005
  batch: 16
  epochs: 300
  patience: 50
estimator: paper
