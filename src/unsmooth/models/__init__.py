"""Learners and the models that they fit: running, saving, loading, combining and predicting."""
