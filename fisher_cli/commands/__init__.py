"""One module for each command: options in, a typed result with its warnings out."""
