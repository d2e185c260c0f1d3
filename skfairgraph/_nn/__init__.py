"""The torch parts that all methods share: propagation, encoders, losses and the training loop."""
