"""The file formats in which benchmark graphs are published.

The module of a format has `FILE`, a pattern for its files' names in which the group `name` is the data set's, and
`read(file, vocabulary) -> Arrays`, which takes any one of those files. `vocabulary` is that of the training data
when reading for a saved model, and None otherwise.
"""
