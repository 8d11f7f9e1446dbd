"""Readers, featurisers and splits. Importing this package imports none of them."""
