"""Rewrites the library's errors with the names of the page's controls."""

from mtsindex.errors import Error, Option

STRATEGIES = {"explore": "Show unrated items", "paper": "Refine the query"}
_CONTROLS = {
    "band": "First band",
    "k": "How many",
    "length": "Length",
    "measure": "Measure",
    "normalize": "Normalize",
    "scale": "Units",
    "since": "From",
    "strategy": "Strategy",
    "until": "Until",
    "where": "Look in",
}


def in_page_terms(error: Error) -> str:
    parts = error.message.parts
    if any(isinstance(each, Option) and each.name == "max_distance" for each in parts):
        return f"{cause_of(error)} Choose a shorter stretch or range."  # it has no control here
    return "".join(_term(each) if isinstance(each, Option) else each for each in parts)


def cause_of(error: Error) -> str:
    """The first sentence. The rest is advice."""
    return str(error).partition(". ")[0].rstrip(".") + "."


def _term(option: Option) -> str:
    if option.name not in _CONTROLS:
        return option.text  # a reading option, which is typed as it is written
    if option.name in ("measure", "strategy") and isinstance(option.value, str):
        return f"“{STRATEGIES.get(option.value, option.value)}”"
    return f"“{_CONTROLS[option.name]}”"
