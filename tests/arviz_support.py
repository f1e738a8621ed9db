"""What the tests need to treat ArviZ 0 and ArviZ 1 alike."""

from ttt_pp.engines.compat import quiet_imports

with quiet_imports():
    import arviz as az

_OLD = az.__version__.startswith("0.")


def for_arviz(tree):
    return az.from_datatree(tree) if _OLD else tree


def compare_unrounded(scores):
    return az.compare(scores) if _OLD else az.compare(scores, round_to="none")
