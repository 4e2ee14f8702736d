"""Reading and writing tables: files, pipes, URLs and DataFrames."""
