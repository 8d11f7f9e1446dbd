"""Turn values, molecules and graph structure into features. Nothing here reads a file."""
