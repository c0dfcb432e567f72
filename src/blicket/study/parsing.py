"""From the keys of a study file to a checked study."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from blicket.errors import BlicketError, at, legible, nearest
from blicket.study.notation import check_names, parse_events, parse_objects, parse_set, words
from blicket.study.parts import MAX_EVENTS, MAX_OBJECTS, Box, Condition, Event, Phase, Question, Study

MAX_PHASES = 200
MAX_CONDITIONS = 2000
MAX_CHOICE = 10  # objects to choose a set from

Count = Annotated[int, Meta(ge=0, le=10**9)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Words = str | list[str]
S = TypeVar("S", bound=Struct)


class _Study(Struct):
    conditions: Annotated[dict[str, dict[str, Any]], Meta(min_length=1, max_length=MAX_CONDITIONS)]
    title: str = ""
    scale: tuple[float, float] | None = None
    reference: str | None = None


class _Causal(Struct):
    phases: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=MAX_PHASES)]


class _Phase(Struct):
    events: Words = ""
    objects: Words = ""
    ask: Words = ""
    ask_activates: Words = ""
    ask_count: Words = ""
    ask_make_go: Words | bool = False
    ask_stop: Words | bool = False
    ask_rule: bool = False
    name: str | int | None = None
    repeat: Annotated[int, Meta(ge=1, le=MAX_PHASES)] = 1
    told: dict[str, bool] = {}
    blickets: Count = 0
    non_blickets: Count = 0
    same_objects: bool = False
    context: str | None = None
    weight: Annotated[float, Meta(ge=0, le=1)] = 1.0


class _Sampling(Struct):
    box: Annotated[dict[str, Amount], Meta(min_length=1, max_length=MAX_OBJECTS)]
    sample: Words = ""
    ask: Words = ""
    ask_count: Words = ""
    sampling: str | None = None
    replacement: bool = True
    extensions: Annotated[list[Words], Meta(min_length=1)] | None = None
    priors: list[Amount] | None = None


def validate(keys: Mapping[str, Any], schema: type[S]) -> S:
    """Check a table of keys, in any letter case, against a schema."""
    known = schema.__struct_fields__
    folded = {str(key).strip().casefold(): value for key, value in keys.items()}
    if len(folded) < len(keys):
        raise BlicketError("a key is given twice (letter case does not count). Keep one.")
    for key in folded:
        if key not in known:
            raise BlicketError(f'unknown key "{key}". {nearest(key, known)}')
    try:
        with legible():
            return msgspec.convert(folded, schema, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        if not key:
            raise BlicketError(f'the key "{problem.split("`")[-2]}" is missing. Add it.') from None
        problem = problem.replace("`", "").replace("str", "text in quotes").replace("object", "table")
        raise BlicketError(f'"{key.rstrip("`")}" has a value that cannot be used. {problem}.') from None


def parse_study(keys: Mapping[str, Any], source: str) -> Study:
    """A study from the keys of a study file."""
    with at(source):
        raw = validate(keys, _Study)
        conditions = []
        for name, condition in raw.conditions.items():
            with at(f'condition "{name}"'):
                if not name.strip():
                    raise BlicketError("a condition needs a name. Give one, as in [conditions.control].")
                boxed = {str(key).casefold() for key in condition} & {"box", "sample"}
                conditions.append((_sampling if boxed else _causal)(name, condition))
        if len({name.strip().casefold() for name in raw.conditions}) < len(conditions):
            raise BlicketError("two conditions' names differ only in letter case. Rename one.")
        if len({condition.box is None for condition in conditions}) > 1:
            raise BlicketError('some conditions have "phases" and some a "box". Put them in two studies.')
        if raw.scale and not -math.inf < raw.scale[0] < raw.scale[1] < math.inf:
            raise BlicketError('"scale" must give the lowest rating, then the highest, as in [0, 10].')
    return Study(tuple(conditions), raw.title, raw.scale, source, raw.reference)


def _text(value: Words) -> str:
    return value if isinstance(value, str) else " ".join(value)


def _causal(name: str, keys: Mapping[str, Any]) -> Condition:
    condition = Condition(name, ())
    for position, phase_keys in enumerate(validate(keys, _Causal).phases, 1):
        with at(f"phase {position}"):
            condition = _with_phase(condition, validate(phase_keys, _Phase))
    phases = condition.phases
    events = sum(len(phase.events) * phase.repeat for phase in phases)
    last_of_run = [i for i in range(len(phases)) if i + 1 == len(phases) or not phases[i + 1].same_objects]
    objects = sum(len(condition.objects(i)) * phases[i].repeat for i in last_of_run)
    if events > MAX_EVENTS or objects > MAX_OBJECTS:
        raise BlicketError(
            f"{events} events on {objects} objects is past the limit of {MAX_EVENTS} events and "
            f"{MAX_OBJECTS} objects in a condition. Shorten it."
        )
    if any(phase.questions for phase in phases):
        return condition
    questions = tuple(Question("judgment", (name,)) for name in condition.objects(len(phases) - 1))
    if not questions:
        raise BlicketError('nothing is asked, and the last phase has no objects. Add ask = "A" to a phase.')
    return Condition(name, (*phases[:-1], replace(phases[-1], questions=questions)))


def _with_phase(condition: Condition, raw: _Phase) -> Condition:
    index = len(condition.phases)
    name = str(index + 1 if raw.name is None else raw.name).strip()
    if not name or name.casefold() in {phase.name.casefold() for phase in condition.phases}:
        raise BlicketError(f'the name "{name}" is empty or taken by an earlier phase. Give it another name.')
    if raw.same_objects and not index:
        raise BlicketError('"same_objects" needs a phase before it. Remove the key.')
    if raw.same_objects and raw.repeat > 1:
        raise BlicketError(
            '"repeat" brings fresh objects, but "same_objects" keeps the old ones. '
            "To repeat events on the same objects, write them out again."
        )
    names = check_names(words(raw.objects) if isinstance(raw.objects, str) else raw.objects)
    if raw.same_objects and (names or condition.phases[-1].names):
        earlier = condition.objects(index - 1)
        folded = {name.casefold() for name in earlier}
        names = (*earlier, *(name for name in names if name.casefold() not in folded))
    told = dict(zip(parse_objects(" ".join(raw.told), names), raw.told.values(), strict=False))
    if len(told) != len(raw.told) or any(len(words(key)) != 1 for key in raw.told):
        raise BlicketError('"told" takes one object for each key, as in { A = true, B = false }.')
    questions = [Question("judgment", (name,)) for name in parse_objects(_text(raw.ask), names)]
    sets = dict.fromkeys(parse_set(word, names) for word in words(_text(raw.ask_activates)))
    questions += [Question("activates", objects) for objects in sets]
    questions += [Question("count", (name,)) for name in parse_objects(_text(raw.ask_count), names)]
    phase = Phase(
        name,
        parse_events(_text(raw.events), names),
        tuple(questions),
        names,
        raw.repeat,
        tuple(told.items()),
        raw.blickets,
        raw.non_blickets,
        raw.same_objects,
        raw.context or None,
        raw.weight,
    )
    extended = Condition(condition.name, (*condition.phases, phase))
    for earlier_index in extended.run(index):
        for told_name, label in extended.phases[earlier_index].told:
            if told.get(told_name, label) != label:
                raise BlicketError(f'"{told_name}" was told the other way in an earlier phase. Keep one.')
    choices: dict[Literal["make_go", "stop"], Words | bool] = {
        "make_go": raw.ask_make_go,
        "stop": raw.ask_stop,
    }
    for kind, among in choices.items():
        if among:
            pool = extended.objects(index) if among is True else parse_objects(_text(among), names)
            if not 0 < len(pool) <= MAX_CHOICE:
                raise BlicketError(f'"ask_{kind}" needs 1 to {MAX_CHOICE} objects. List them, as in "D E F".')
            questions.append(Question(kind, pool))
    if raw.ask_rule:
        questions.append(Question("rule"))
    return Condition(condition.name, (*condition.phases, replace(phase, questions=tuple(questions))))


def _sampling(name: str, keys: Mapping[str, Any]) -> Condition:
    raw = validate(keys, _Sampling)
    kinds = check_names(list(raw.box))
    sample = parse_events(_text(raw.sample), kinds)
    _check_sample(sample, raw)

    def listed(text: Words) -> tuple[str, ...]:
        return tuple(dict.fromkeys(kind for word in words(_text(text)) for kind in parse_set(word, kinds)))

    questions = [Question("judgment", (kind,)) for kind in listed(raw.ask)]
    questions += [Question("count", (kind,)) for kind in listed(raw.ask_count)]
    sampling: Any = raw.sampling and raw.sampling.strip().casefold()
    if sampling not in (None, "random", "selective"):
        raise BlicketError(f'"sampling" cannot be "{sampling}". {nearest(sampling, ["random", "selective"])}')
    sets = [tuple(sorted(listed(extension), key=kinds.index)) for extension in raw.extensions or ()]
    priors = [1.0] * len(sets) if raw.priors is None else raw.priors
    if len(priors) != len(sets) or (sets and not sum(priors)):
        raise BlicketError('"priors" needs one number for each of the "extensions", not all of them zero.')
    if len(set(sets)) < len(sets):
        raise BlicketError('"extensions" lists a set twice. List it once, with the sum of its priors.')
    box = Box(
        tuple(raw.box.items()), sampling, raw.replacement, tuple(zip(sets, priors, strict=True)) or None
    )
    asked = tuple(questions or (Question("judgment", (kind,)) for kind in kinds))
    return Condition(name, (Phase("1", sample, asked, kinds),), box)


def _check_sample(sample: tuple[Event, ...], raw: _Sampling) -> None:
    if not sum(raw.box.values()):
        raise BlicketError('the "box" is empty. Give the number of each kind.')
    if any(0 < count < 1e-100 for count in raw.box.values()):
        raise BlicketError('a number in the "box" is too small to work with. Write 0, or at least 1e-100.')
    if not raw.replacement and not all(count.is_integer() for count in raw.box.values()):
        raise BlicketError('without replacement the "box" needs whole numbers. Give counts, not shares.')
    for draw in sample:
        if len(draw.objects) != 1:
            raise BlicketError(f'the draw "{draw}" is not of one kind. Write each draw by itself.')
    for kind, count in raw.box.items():
        drawn = sum(draw.objects == (kind,) for draw in sample)
        if drawn and (not count or (not raw.replacement and drawn > count)):
            raise BlicketError(f'the sample has {drawn} "{kind}", but the box has {count:g}. Correct one.')
