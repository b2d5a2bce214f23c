"""The `reproduce` commands, which run the papers' experiments."""

from functools import partial
from typing import Annotated

import typer

import hazecast
from hazecast.cli.findings import run_analysis
from hazecast.cli.options import DEFAULT_OUTPUT_DIRECTORY, DEFAULT_STUDY_FILE, OutputDirectory, StudyFile

commands = typer.Typer(help="Make a paper's tables and figures from this study.", no_args_is_help=True)
Tune = Annotated[
    bool, typer.Option("--tune", help="Search for hyperparameters instead of using the published ones.")
]


@commands.command("guanzhong")
def reproduce_guanzhong(
    tune: Tune = False,
    study_file: StudyFile = DEFAULT_STUDY_FILE,
    output: OutputDirectory = DEFAULT_OUTPUT_DIRECTORY / "guanzhong",
) -> None:
    """RF-XGBoost maps (Remote Sensing 14, 5239)."""
    printed_tables = ["pm25_scores", "ensembles", "flattery"]
    run_analysis(partial(hazecast.reproduce_guanzhong, tune=tune), study_file, output, printed_tables)


@commands.command("tehran")
def reproduce_tehran(
    tune: Tune = False,
    study_file: StudyFile = DEFAULT_STUDY_FILE,
    output: OutputDirectory = DEFAULT_OUTPUT_DIRECTORY / "tehran",
) -> None:
    """Random forest, XGBoost and a deep network, with feature selection."""
    run_analysis(
        partial(hazecast.reproduce_tehran, tune=tune), study_file, output, ["scores", "ranking", "flattery"]
    )


@commands.command("mashhad")
def reproduce_mashhad(
    tune: Annotated[bool, typer.Option("--tune", help="Search up to 40 neurons, instead of 20.")] = False,
    study_file: StudyFile = DEFAULT_STUDY_FILE,
    output: OutputDirectory = DEFAULT_OUTPUT_DIRECTORY / "mashhad",
) -> None:
    """One small neural network per station, for the next day."""
    run_analysis(
        partial(hazecast.reproduce_mashhad, tune=tune), study_file, output, ["screen", "networks", "flattery"]
    )
