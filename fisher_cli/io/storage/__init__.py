"""Bytes in and out: streams, compression, URLs and atomic writes."""
