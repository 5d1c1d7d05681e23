"""What learning uses when the user does not choose. No other module here names a plugin."""


class Unchosen(int):
    """An argument's default, which can be told from the same number given by the user."""


DEFAULT_BINS: int = Unchosen(5)
FINE_BINS = 32  # for a learner with the capability "fine_intervals"
DEFAULT_FOLDS = 10
DEFAULT_SCORE = "bic"
DEFAULT_TEST = "bnframe.g"
TEST_OF_FIT = "bnframe.semiparametric"  # for `check`, whose tables are often sparse

TABLES_FROM_COMPLETE_ROWS = "frequencies"
TABLES_FROM_INCOMPLETE_ROWS = "em"
GATES = "em"
STRUCTURE_FROM_COMPLETE_ROWS = "boss"
STRUCTURE_FROM_INCOMPLETE_ROWS = "structural-em"
STRUCTURE_FROM_TESTS = "pc"
CLASSIFIER = "tan"
REGRESSOR = "bnframe.regression"

CLASSIFIER_BACKEND = "circuit"
"""The backend with which the classifier for scikit-learn predicts."""


def default_table_learner(complete: bool) -> str:
    """The learner for a known structure, given whether the rows are complete."""
    return TABLES_FROM_COMPLETE_ROWS if complete else TABLES_FROM_INCOMPLETE_ROWS


def default_structure_learner(complete: bool, test: str | None) -> str:
    """The learner for an unknown structure, given whether the rows are complete, and any test."""
    if test is not None:
        return STRUCTURE_FROM_TESTS
    return STRUCTURE_FROM_COMPLETE_ROWS if complete else STRUCTURE_FROM_INCOMPLETE_ROWS
