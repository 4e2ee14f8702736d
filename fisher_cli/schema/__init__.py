"""The kind and role of each column: profiling, inference and validation."""
