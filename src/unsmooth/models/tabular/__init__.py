"""Learners that are not networks. They turn each node or graph into one row of a table."""
