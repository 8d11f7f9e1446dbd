"""Read users' own tables. `reader.read` is the entry point, and docs/input.md states the rules."""
