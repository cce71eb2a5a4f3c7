# What Optuna may try. A list gives choices; low and high give a range.
detector:
  optimiser: [AdamW, SGD]
  learning_rate: {low: 0.001, high: 0.03, log: true}
  weight_decay: {low: 0.0001, high: 0.1, log: true}
  zoom: {low: 0.0, high: 0.4}
  shift: {low: 0.0, high: 0.25}
  gain: {low: 0.0, high: 0.4}
  transplants: {low: 0, high: 24}
  width: [0.125, 0.25, 0.375]
  long_side_px: [256, 288, 320, 384]
thresholds:
  confidence: {low: 0.05, high: 0.7}
  overlap: {low: 0.3, high: 0.7}
estimator:
  features: [counts, school, all, peaks]
  top_k: [10, 20, 30]
  hidden_units: [2, 4, 8, 16, 30]
# Trials of the two quick studies, whenever the detector gets more than one.
quick_trials: 20
