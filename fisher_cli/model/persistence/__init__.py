"""The JSON files of models and moments, and their migrations."""
