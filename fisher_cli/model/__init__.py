"""Moments and classifiers with named columns, levels and classes, and their JSON files."""
