"""A listener hears of every loop under way."""

from blicket.progress import listening, track


def test_a_listener_sees_nested_loops_and_forgets_one_that_was_left():
    heard = []
    with listening(lambda stages: heard.append([(s.description, s.done, s.total) for s in stages])):
        for _ in track("ab", "outer"):
            for _ in track(iter("xyz"), "inner"):
                break
    assert heard[:4] == [
        [("outer", 0, 2)],
        [("outer", 0, 2), ("inner", 0, None)],
        [("outer", 0, 2)],
        [("outer", 1, 2)],
    ]
    assert heard[-2:] == [[("outer", 2, 2)], []]
    assert list(track("ab", "unheard")) == ["a", "b"]
    assert len(heard) == 8
