"""A number as a reader sees it, in a diagnosis and in a report alike."""

_LARGE = 100  # from which a figure needs no decimals


def rounded(value: float) -> str:
    return f"{value:{',.0f' if abs(value) >= _LARGE else '.3g'}}"
