"""Times whole processes beside the best script for the same job, and prints a Markdown table.

Arguments select the cases that have all of those words: `python run.py fit tall`. Unix only.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

SCRIPT_DIRECTORY = Path(__file__).parent
DATA_DIRECTORY = Path(os.environ.get("BENCH_DATA", SCRIPT_DIRECTORY.parent / "build" / "bench"))
RUN_COUNT = int(os.environ.get("BENCH_RUNS", "3"))
FISHER_PATH = Path(sys.executable).with_name("fisher")
EARLIER_FISHER_PATH = os.environ.get("BENCH_EARLIER")  # another release's command, to time as well
SMALL_RUN_COUNT = 3 * RUN_COUNT
MODEL_JOBS = ("predict", "project", "explain", "plot", "check")

MAIN_SHAPES = ["tall", "narrow", "pixels"]
SUMMARY_SHAPES = ["claims", "assays", "tracks"]  # these also get the usual script
BARE_LOOP_SHAPES = [*MAIN_SHAPES, *SUMMARY_SHAPES, "survey", "sensor", "counts"]
OTHER_SHAPES = ["wide", "broad", "classes", "text", "notes", "hundred"]
DIALECTS = ["missing-rows", "quoted", "semicolon", "crlf", "spaced"]
JOBS = ["fit", "predict", "project", "evaluate"]
SHAPES_BY_SUFFIX = {"xlsx": "small", "ods": "small"} | dict.fromkeys(
    ["sav", "dta", "sas7bdat", "rds", "arff", "txt"], "medium"
)
# Each of these is timed on a small and a large shape, through a file, a pipe and the Python API.
INTERFACE_TASKS = {
    "fit --select 5": "assays",
    "fit --pls 5": "assays",
    "fit --preprocess snv,d1": "spectra",
    "fit --calibration always": "assays",
    "fit --classes c0,c1": "assays",
    "predict --distances": "assays",
    "check": "assays",
}
FLAG_CASES = [
    ("fit --quadratic", "tall"),
    ("fit --pca 5", "tall"),
    ("fit --max-features 5", "tall"),
    ("predict --preprocess snv,d1", "spectra"),
    ("evaluate --select 10,20,50,200", "markers"),
    ("fit --log x*", "positive"),
    ("fit --missing fill", "missing-cells"),
    ("fit --join labels.txt", "keyed"),
    ("fit --transpose", "transposed"),
    ("fit --quadratic", "few-levels"),
    ("predict --probabilities", "tall"),
    ("predict --reasons 3", "tall"),
    ("predict --missing fill", "missing-cells"),
    ("evaluate --missing fill", "missing-cells"),
    ("evaluate --repeats 3", "medium"),
    ("evaluate --permutations 20", "small"),
    ("evaluate --loo", "tiny"),
    ("plot -o figure.png", "tall"),
    ("report -o report.html", "tall"),
]
CASES = [
    *((job, shape, "file") for job in JOBS for shape in ["tiny", *MAIN_SHAPES]),
    *(("fit", shape, "file") for shape in BARE_LOOP_SHAPES[3:] + OTHER_SHAPES + DIALECTS),
    *(("predict -o scored.csv", shape, "file") for shape in SUMMARY_SHAPES),
    *(("predict", shape, "file") for shape in OTHER_SHAPES),
    *(("evaluate", shape, "file") for shape in (*SUMMARY_SHAPES, "wide", "classes", "text")),
    *(
        (job, "tall", input_kind)
        for job in ("fit", "predict")
        for input_kind in ("pipe", "gzip", "many")
    ),
    ("evaluate", "tall", "pipe"),
    *(
        (task, shape, input_kind)
        for task, large_shape in INTERFACE_TASKS.items()
        for shape in ("scans", large_shape)
        for input_kind in ("file", "pipe", "python")
    ),
    ("moments", "tall", "file"),
    ("explain", "pixels", "file"),
    *((job, shape, "file") for job, shape in FLAG_CASES),
    *((job, shape, "parquet") for job in ("fit", "predict") for shape in MAIN_SHAPES),
    *(("fit", shape, suffix) for suffix, shape in SHAPES_BY_SUFFIX.items()),
    *((job, "tall", "api") for job in JOBS),
    *(
        (job, "tall", input_kind)
        for job in ("fit", "predict", "transform")
        for input_kind in ("array", "frame")
    ),
    *(("search", "iris-sized", input_kind) for input_kind in ("array", "frame")),
]
# Each pair is a variant's job and shape, and the plain ones that should take about as long.
VARIANT_PAIRS = [
    *(
        ((job, variant), (job, "amounts"))
        for job in ("fit", "predict")
        for variant in ("thousands", "minus")
    ),
    *(((job, "levels"), (job, "codes")) for job in ("fit", "predict")),
    (("predict --output-dir scored", "files"), ("predict -o scored.csv", "files")),
    (("check", "tall"), ("predict", "tall")),
    (("report -o report.html", "tiny"), ("fit --plot figure.png", "tiny")),
    (("fit --auto", "markers"), ("fit", "markers")),
    (("evaluate --loo", "separated"), ("evaluate --loo", "small")),
]


def build_script_command(name, *arguments):
    return [sys.executable, SCRIPT_DIRECTORY / f"{name}.py", *arguments]


def prepare_dataset(name):
    """Generate the dataset `name` unless it is cached, and return its paths."""
    directory = DATA_DIRECTORY / name
    if not (directory / "ready").exists():
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(build_script_command("shapes", name, directory), check=True)
        (directory / "ready").touch()
    return sorted([*directory.glob("data.*"), *directory.glob("[0-9]*.csv")])


def measure_process(command, paths, piped=False):
    """Return the seconds and peak megabytes (of the largest process), with `paths` cached first."""
    subprocess.run(["cat", *paths], stdout=subprocess.DEVNULL, check=True)
    start = time.perf_counter()
    producer = subprocess.Popen(["cat", *paths], stdout=subprocess.PIPE) if piped else None
    process = subprocess.Popen(
        command,
        stdin=producer and producer.stdout,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd=paths[0].parent,
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command[:4]} failed: {errors.decode()}")
    if producer:
        producer.communicate()
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure_interleaved(contenders, run_count=RUN_COUNT):
    """Return the median seconds and peak memory of `contenders`: `measure_process` arguments."""
    runs = [
        {name: measure_process(*arguments) for name, arguments in contenders.items()}
        for _ in range(run_count)
    ]
    return {
        name: (median(run[name][0] for run in runs), max(run[name][1] for run in runs))
        for name in contenders
    }


def prepare_fisher_command(task, paths, input_arguments, fisher=FISHER_PATH):
    """Return the command for `task`, after fitting a model to `paths` if it needs one."""
    job, *flags = task.split()
    if job not in MODEL_JOBS:
        return [fisher, job, *input_arguments, *flags]
    model = paths[0].with_name("model.json" if fisher == FISHER_PATH else "earlier.json")
    fit_flags = flags if {"--missing", "--preprocess"}.intersection(flags) else []
    measure_process([fisher, "fit", "-o", model, *paths, *fit_flags], paths)
    return [fisher, job, model, *input_arguments, *flags * ("--preprocess" not in flags)]


def measure_case(task, shape, input_kind):
    dataset_name = shape
    if input_kind in ("gzip", "many"):
        dataset_name = input_kind
    elif input_kind == "parquet" or input_kind in SHAPES_BY_SUFFIX:
        dataset_name = f"{shape}.{input_kind}"
    paths = prepare_dataset(dataset_name)
    job = task.split()[0]
    if input_kind in ("api", "array", "frame"):
        command = build_script_command("frames", job, input_kind, *paths)
        seconds = subprocess.check_output(command).split()
        return {"fisher": (float(seconds[0]), None), "best": (float(seconds[1]), None)}
    commands = prepare_commands(task, shape, input_kind, paths)
    return measure_interleaved(
        {name: (command, paths, input_kind == "pipe") for name, command in commands.items()},
        SMALL_RUN_COUNT if shape == "tiny" else RUN_COUNT,
    )


def prepare_commands(task, shape, input_kind, paths):
    """Return the command of each contender in one case, after fitting any model that it needs."""
    job, *flags = task.split()
    input_arguments = [] if job == "explain" else ["-"] if input_kind == "pipe" else paths
    model = paths[0].with_name("model.pickle")
    if job in MODEL_JOBS and not model.exists():
        subprocess.run(build_script_command("best", "prepare", shape, model, *paths), check=True)
    commands = {
        "fisher": prepare_fisher_command(task, paths, input_arguments),
        "best": build_script_command("best", task, shape, model, *input_arguments),
    }
    if input_kind == "python":
        commands["fisher"] = build_script_command("calls", *commands["fisher"][1:])
    if job == "predict" and input_kind == "parquet":
        flags = ["-o", "scored.parquet"]
        commands["fisher"] += flags
    output_paths = flags[1:] if job == "predict" and "-o" in flags else []
    if output_paths:
        commands["best"] = ["env", f"BENCH_OUTPUT={output_paths[0]}", *commands["best"]]
    if input_kind != "file" or (flags and not output_paths):
        return commands
    if job == "fit" and shape in BARE_LOOP_SHAPES:
        commands["bare"] = build_script_command("bare", *paths)
    # The usual script cross-validates for over a minute, so one large shape suffices.
    usual_shapes = SUMMARY_SHAPES[:1] if job == "evaluate" else SUMMARY_SHAPES
    if job not in ("project", "check") and shape in ("tiny", *usual_shapes):
        scripts = {"usual": build_script_command("usual")}
        if shape == "tiny" and job != "evaluate" and shutil.which("Rscript"):
            scripts["R"] = ["Rscript", SCRIPT_DIRECTORY / "mass.R"]
        for name, script in scripts.items():
            arguments = [paths[0].with_name(f"{name}.model"), *paths]
            if job == "predict":
                subprocess.run([*script, "fit", *arguments], check=True)
            commands[name] = [*script, job, *arguments, *output_paths]
        if EARLIER_FISHER_PATH and job != "evaluate":
            commands["earlier"] = prepare_fisher_command(task, paths, paths, EARLIER_FISHER_PATH)
    return commands


def format_cell(seconds, memory):
    return f"{seconds:.{2 if seconds >= 0.1 else 3}f} s" + (f", {memory:,.0f} MB" if memory else "")


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def is_selected(filter_words, task, *names):
    return set(filter_words) <= {*task.split(), *names, "flags" if " " in task else "plain"}


def main(filter_words):
    print_row("Job", "Shape", "Input", "fisher", "Best script", "Ratio", "Others, and their ratios")
    print("|---|---|---|--:|--:|--:|---|")
    for task, shape, input_kind in (row for row in CASES if is_selected(filter_words, *row)):
        results = measure_case(task, shape, input_kind)
        fisher_result = results.pop("fisher")
        ratios = {name: seconds / fisher_result[0] for name, (seconds, _) in results.items()}
        cells = [format_cell(*fisher_result), format_cell(*results.pop("best"))]
        others = "; ".join(
            f"{name} {format_cell(*result)}, {ratios[name]:.2f}x"
            for name, result in results.items()
        )
        print_row(f"`{task}`", shape, input_kind, *cells, f"**{ratios['best']:.2f}x**", others)
    print()
    print_row("Job", "Shape", "fisher", "Plain form", "Its time", "Times as long")
    print("|---|---|--:|---|--:|--:|")
    for pair in (pair for pair in VARIANT_PAIRS if is_selected(filter_words, *pair[0], "forms")):
        files = {variant: prepare_dataset(variant[1]) for variant in pair}
        results = measure_interleaved(
            {
                variant: (prepare_fisher_command(variant[0], paths, paths), paths)
                for variant, paths in files.items()
            }
        )
        (task, shape), (variant_result, plain_result) = pair[0], results.values()
        plain_name = pair[1][1] if pair[1][0] == task else f"`{pair[1][0]}`"
        print_row(
            f"`{task}`",
            shape,
            format_cell(*variant_result),
            plain_name,
            format_cell(plain_result[0], None),
            f"**{variant_result[0] / plain_result[0]:.1f}**",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
