"""What classifiers and scorers of histories share: examples, layers and the one training loop."""
