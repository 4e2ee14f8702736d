"""A whole process that calls the Python API. It takes a subset of the command's arguments.

Run as `python calls.py JOB PATH... [--FLAG [VALUE]]`.
"""

import sys

import fisher_cli

text = " ".join(sys.argv[1:])
arguments, _, option = text.partition(" --")
job, *paths = arguments.split()
name, _, value = option.partition(" ")
values = [int(item) if item.isdigit() else item for item in value.split(",") if item] or [True]
keywords = {name: values if len(values) > 1 else values[0]} if name else {}
if job == "predict":  # the other contenders write their rows too
    keywords["output"] = "/dev/null"
getattr(fisher_cli, job)(*paths, **keywords)
