"""CSV: format detection, splitting into blocks, parsing and writing."""
