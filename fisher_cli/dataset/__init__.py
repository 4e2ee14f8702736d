"""The labelled rows of a job: the first pass that resolves their schema, and later passes."""
