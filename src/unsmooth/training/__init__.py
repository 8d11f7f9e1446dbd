"""Settings, the training loop, tasks and saved models."""
