import numpy as np
import pytest

from agents.core.saving import Stateful


class Inner(Stateful):
    saved_fields = {"rows": "_rows"}
    resizable_fields = ("rows",)

    def __init__(self):
        self._rows = np.zeros((0, 2))


class Base(Stateful):
    saved_fields = {"count": "_count", "absent": "absent"}
    _count, absent = 0, None


class Outer(Base):
    saved_fields = {"table": "parts.table", "random": "rng", "inner": "inner", "each": "each"}

    def __init__(self):
        self.parts, self.rng = {"table": np.zeros(3)}, np.random.default_rng()
        self.inner, self.each, self.scratch = Inner(), [Inner()], 0


def test_what_is_declared_comes_back_and_nothing_else():
    first, second = Outer(), Outer()
    first._count = first.scratch = first.parts["table"][1] = 5
    first.inner._rows = first.each[0]._rows = np.ones((4, 2))
    second.load_state_dict(state := first.state_dict())
    assert list(state) == ["count", "table", "random", "inner", "each"] and second.scratch == 0
    np.testing.assert_equal(second.state_dict(), state)
    assert first.rng.random() == second.rng.random()
    assert not np.shares_memory(first.parts["table"], second.parts["table"])


@pytest.mark.parametrize("table", [np.zeros(4), np.zeros(3, int), np.full(3, np.nan)])
def test_an_array_that_does_not_fit_is_named(table):
    with pytest.raises(ValueError, match="table"):
        Outer().load_state_dict(Outer().state_dict() | {"table": table})
