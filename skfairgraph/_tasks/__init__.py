"""What a network is trained to predict: the targets, head, loss and validation of each kind."""
