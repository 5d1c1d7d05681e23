"""The built-in algorithms and the explorer."""

from bnframe.plugin import Components, hookimpl

BNFRAME_API = 1


def _lazy(package: str, classes: dict[str, str]) -> Components:
    return {name: f"{__name__}.{package}.{path}" for name, path in classes.items()}


@hookimpl
def bnframe_backends() -> Components:
    return _lazy(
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
def bnframe_learners() -> Components:
    return _lazy(
        "learning",
        {
            "frequencies": "frequencies:Frequencies",
            "em": "em:ExpectationMaximisation",
            "gradient": "gradient:GradientAscent",
            "naive-bayes": "trees:NaiveBayes",
            "tan": "trees:TreeAugmented",
            "chow-liu": "trees:ChowLiu",
            "hill-climb": "hill_climb:HillClimb",
            "boss": "boss:Boss",
            "pc": "pc:PC",
            "structural-em": "structural_em:StructuralEM",
        },
    )


@hookimpl
def bnframe_scores() -> Components:
    classes = {"bic": "BIC", "aic": "AIC", "bdeu": "BDeu", "k2": "K2", "loglik": "LogLikelihood"}
    return _lazy("learning", {name: f"scores:{cls}" for name, cls in classes.items()})


@hookimpl
def bnframe_commands() -> Components:
    return _lazy("explorer", {"explore": "command:explore"})
