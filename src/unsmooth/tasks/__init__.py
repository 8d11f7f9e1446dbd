"""What is predicted: the level of a row, the kind of target, and the metric. Importing these needs no PyTorch."""
