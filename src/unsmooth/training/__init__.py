"""The one loop that trains networks, with its settings, its inputs and its cost."""
