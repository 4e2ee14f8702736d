"""The work of `evaluate`: cross-validating, testing a saved model, or scoring saved predictions."""
