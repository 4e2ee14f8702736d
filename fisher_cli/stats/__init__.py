"""The statistics: arrays in, arrays out, with no I/O, options, column names or messages."""
