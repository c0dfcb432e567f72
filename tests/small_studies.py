"""For each task, small studies that between them ask every type of question."""


def machine(**asked):
    shown = [["A- B- AB+", "C- CD+ D-"], ["A+ B- AB+", "CD+ C-"]]
    phases = ([{"events": first, "blickets": 1}, {"events": second} | asked] for first, second in shown)
    return {"conditions": {f"c{number}": {"phases": own} for number, own in enumerate(phases)}}


def box(**asked):
    keys = {"sample": "a+ a+", "extensions": ["a", "a b", "a b c"]} | asked
    return {"conditions": {f"c{n}": keys | {"box": {"a": n, "b": 6, "c": 2}} for n in (3, 12)}}


def contingency():
    tables = [("6/8", "2/8", "generative"), ("1/8", "5/8", "either"), ("3/6", "9/12", "preventive")]
    keys = ("with_cause", "without_cause", "direction")
    return {"conditions": {own[2]: dict(zip(keys, own, strict=True)) for own in tables}}


ALL_BUT_RATINGS = {
    "ask_activates": "CD",
    "ask_count": "D",
    "ask_make_go": True,
    "ask_stop": True,
    "ask_rule": True,
}
STUDIES = {
    "causal": [machine(ask="C D G", **ALL_BUT_RATINGS), machine(ask="C D G", ask_count="D")],
    "rated causal": [machine(ask="C D G") | {"scale": [1, 7]}],
    "sampling": [box(ask="b c", ask_count="b c")],
    "rated sampling": [box(ask="b c") | {"scale": [0, 100]}],
    "ordered": [box(ask="b c", ordered=True)],
    "rated ordered": [box(ask="b c", ordered=True) | {"scale": [0, 100]}],
    "contingency": [contingency()],
    "rated contingency": [contingency() | {"scale": [-100, 100]}],
}
WITH_PARTS = ("adults+one_sample+lapse", "adults+interference", "adults+selection", "adults+transfer")
