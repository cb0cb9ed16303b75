import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
from monitored_mdp import from_map
from monitored_mdp.maps import read_map
from tests.helpers import pair, play

CLEAN = "S.#C\n.~..\n"


@pytest.mark.parametrize(
    "data",
    [
        b"S.#C\r\n.~..\r\n",
        b"S.#C\r.~..",
        b"\xef\xbb\xbfS.#C\n.~..",
        b"S.#C  \n.~..\t\n",
        b"\n\n  S.#C\n\n  .~..\n \n",
        CLEAN.encode("utf-16"),
    ],
)
def test_a_map_as_people_save_it_reads_like_the_clean_one(tmp_path, data):
    (path := tmp_path / "map.txt").write_bytes(data)
    assert read_map(path) == read_map(str(path)) == read_map(CLEAN) == ("S.#C", ".~..")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("..\n\n .?", r"line 3, column 3: unknown cell '\?'"),
        ("...\n..", "line 2: this row has 2 cells, but the first has 3"),
        (" \n", "the map is empty"),
        ("#.\n.C", "top left cell is a wall"),
        ("maps/missing.txt", "is not a file"),
        (("." * 600 + "\n") * 600, "at most 250,000 cells"),
    ],
    ids=range(6),
)
def test_a_bad_map_names_the_place(text, message):
    with pytest.raises(ValueError, match=message):
        from_map(text)


def test_tables_past_the_limit_are_refused_before_they_are_built():
    with pytest.raises(ValueError, match="over the limit of 5,000,000 pairs"):
        from_map(("." * 400 + "\n") * 400, "Experts")


def test_walls_arrows_and_the_time_limit():
    steps = play(from_map("S#\n>.", max_episode_steps=4), [2, 1, 3, 2])
    assert [step[0] for step in steps] == [0, 2, 2, 3]
    assert steps[-1][3]


def test_several_starts_are_uniform():
    assert agents.optimal_return(from_map("SCS.S")) == pytest.approx((2 * 0.99 + 0.99**3) / 3)


def test_the_button_is_never_in_a_wall():
    assert from_map("#S.C", "Button").unwrapped.monitor.button_state == 1


@given(st.binary(max_size=30) | st.text(".#SC~\n\r \ufeffz", max_size=20).map(str.encode))
def test_any_file_is_a_rectangle_or_an_error_that_names_it(tmp_path_factory, data):
    (path := tmp_path_factory.mktemp("maps") / "damaged.txt").write_bytes(data)
    try:
        rows = read_map(path)
    except ValueError as error:
        assert "damaged.txt" in str(error)
    else:
        assert from_map(path).observation_space.n == len(rows) * len(rows[0]) == len("".join(rows))


def test_too_many_outcomes_are_refused_before_they_are_built():
    with pytest.raises(ValueError, match="180,000,000 outcomes, is over the limit"):
        pair("Empty-Experts", experts=100)


def test_the_largest_map_is_built_right():
    tables = from_map(("." * 500 + "\n") * 500, "Button").unwrapped.tables
    assert [row.next_state for row in tables.rows(2 * 501 + 1, 1)] == [2 * 1001 + 1]
    assert [row.next_state for row in tables.rows(1, 0)] == [0]
