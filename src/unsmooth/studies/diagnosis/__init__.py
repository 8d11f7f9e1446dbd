"""Why depth hurts: train a model beside its controls, name the causes, and try a remedy."""
