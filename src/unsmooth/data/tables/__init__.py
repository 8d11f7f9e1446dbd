"""Users' own files. `read.read` is the way in; docs/input.md states the rules."""
