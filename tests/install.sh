#!/usr/bin/env bash
# Builds the wheel, installs it from wheels alone in a temporary directory, and runs the main job.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

"${PYTHON:-python3}" -m venv environment
environment/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
environment/bin/pip install --quiet --only-binary=:all: dist/*.whl
PATH="$temporary_directory/environment/bin:$PATH"

iris="$checkout/sample_data/iris.csv"
fisher gen-data | fisher fit --quiet --output line.json --plot line.png
fisher fit --quiet "$iris" --output model.json
fisher project model.json "$iris" --output scores.csv
fisher predict model.json "$iris" | fisher evaluate --min accuracy=0.98 --output scores.json
fisher check model.json "$iris" --output drift.json
fisher report --quiet "$iris" --output report.html
fisher report --quiet "$iris" --output report.docx
fisher explain model.json --output tables.xlsx
echo "$(fisher --version) installs from wheels and runs."
