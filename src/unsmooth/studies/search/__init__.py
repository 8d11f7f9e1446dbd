"""The search behind `fit`: candidates from a portfolio and from Optuna, blended on validation labels."""
