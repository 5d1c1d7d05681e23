"""The built-in algorithms and the explorer."""

from bnframe.plugin import Components, hookimpl

BNFRAME_API = 1

# The names that release 1.0 had, which no outside plugin may take. Never add to them: a later
# component must give way to a plugin that already has its name.
BNFRAME_RESERVED = {
    "backend": ("polytree", "clustering", "cutset", "circuit", "sampling", "importance", "loopy"),
    "learner": (
        "frequencies",
        "em",
        "gradient",
        "naive-bayes",
        "tan",
        "chow-liu",
        "hill-climb",
        "boss",
        "pc",
        "structural-em",
    ),
    "score": ("bic", "aic", "bdeu", "k2", "loglik"),
    "command": ("explore",),
}


def _import_paths(package: str, classes: dict[str, str]) -> Components:
    """Each class by its full path, so that its module is imported only when it is used."""
    return {name: f"{__name__}.{package}.{path}" for name, path in classes.items()}


@hookimpl
def bnframe_backends() -> Components:
    return _import_paths(
        "inference",
        {
            "polytree": "polytree:Polytree",
            "clustering": "clustering:Clustering",
            "cutset": "cutset:Cutset",
            "circuit": "circuit.backend:Compiled",
            "sampling": "sampling:LikelihoodWeighting",
            "importance": "importance:Importance",
            "loopy": "loopy:Loopy",
        },
    )


@hookimpl
def bnframe_solvers() -> Components:
    return _import_paths("decisions", {"elimination": "solver:Elimination"})


@hookimpl
def bnframe_learners() -> Components:
    return _import_paths(
        "learning",
        {
            "frequencies": "frequencies:Frequencies",
            "em": "em:ExpectationMaximisation",
            "gradient": "gradient:GradientAscent",
            "naive-bayes": "trees:NaiveBayes",
            "tan": "trees:TreeAugmented",
            "discriminative": "discriminative.learner:Discriminative",
            "chow-liu": "trees:ChowLiu",
            "hill-climb": "hill_climb:HillClimb",
            "boss": "boss:Boss",
            "exact": "exact:ExactSearch",
            "pc": "pc:PC",
            "structural-em": "structural_em:StructuralEM",
            "regression": "regression:Regression",
        },
    )


@hookimpl
def bnframe_scores() -> Components:
    classes = {"bic": "BIC", "aic": "AIC", "bdeu": "BDeu", "k2": "K2", "loglik": "LogLikelihood"}
    paths = {name: f"scores:{class_name}" for name, class_name in classes.items()}
    return _import_paths("learning", paths)


@hookimpl
def bnframe_tests() -> Components:
    classes = {"g": "g_tests:GTest", "semiparametric": "g_tests:Semiparametric"}
    return _import_paths("learning", classes)


@hookimpl
def bnframe_commands() -> Components:
    return _import_paths("explorer", {"explore": "command:explore"})
