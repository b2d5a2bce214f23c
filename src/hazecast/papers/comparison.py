"""Tables that compare a paper's validation scheme with unbiased alternatives."""

from collections.abc import Mapping

import pandas as pd

from hazecast.output.findings import Findings

type ScoresByScheme = Mapping[str, Mapping[str, float]]


def build_comparison_table(question: str, *, paper: ScoresByScheme, unbiased: ScoresByScheme) -> pd.DataFrame:
    """Tabulate the scores of several validation schemes.

    Parameters
    ----------
    question : str
        The aspect of validation that is compared, such as "time".
    paper, unbiased : mapping
        The scores under the paper's schemes and under the alternatives, by scheme label.

    Returns
    -------
    pandas.DataFrame
        One row per scheme, with `question`, `way` ("paper" or "sound"), `scored` (the label) and the scores.
    """
    return pd.DataFrame(
        {"question": question, "way": category, "scored": label, **scores}
        for category, schemes in (("paper", paper), ("sound", unbiased))
        for label, scores in schemes.items()
    )


def summarize_comparisons(comparisons: list[pd.DataFrame]) -> Findings:
    """Concatenate comparisons, and summarise each in a note.

    Parameters
    ----------
    comparisons : list of pandas.DataFrame
        Tables from `build_comparison_table`.

    Returns
    -------
    Findings
        The table `flattery`, and one note per comparison.
    """
    notes = []
    for table in comparisons:
        metric, column = ("F1", "f1") if "f1" in table else ("R²", "r2")
        scores = "; ".join(f"{row['scored']} {row[column]:.2f}" for _, row in table.iterrows())
        notes.append(f"{metric} by validation scheme, the paper's first ({table['question'][0]}): {scores}.")
    return Findings({"flattery": pd.concat(comparisons, ignore_index=True)}, notes=notes)
