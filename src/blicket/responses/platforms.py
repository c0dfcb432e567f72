"""What Qualtrics, Children Helping Science, jsPsych and PsychoPy add to a table, and what it means."""

import re
from collections.abc import Mapping

import pandas as pd

from blicket.responses.mapping import Codebook, plain_codes, template
from blicket.responses.rows import ExclusionLog, parse_rows, refuse
from blicket.responses.sheets import Sheet, constant
from blicket.text import MISSING, bare, fold, quoted, whole_number, yes_or_no

SESSION = "response_uuid"  # Children Helping Science's ID for one visit of a child
LOOKIT_FLAGS = re.compile(r"response(ispreview|withdrawn|eligibility[0-9]*)")
_LOOKIT = {"preview": ["responseispreview", "ispreview"], "child": ["childhashedid"]}

_STATUS_NAMES = ["status", "responsetype", "antworttyp", "typederéponse", "tipoderespuesta"]
_QUALTRICS = {
    "status": _STATUS_NAMES,
    "channel": ["distributionchannel"],
    "finished": ["finished"],
}
_QUALTRICS_ONLY = {"responseid", "distributionchannel", "recordeddate", "userlanguage", "duration(inseconds)"}
_QUALTRICS_USUAL = {"startdate", "enddate", "ipaddress", "progress", "finished"}
# A response's type is a sum of flags in a numeric export, and otherwise words in the account's language.
_NOT_REAL = {
    "Qualtrics spam": (8, "spam"),
    "Qualtrics preview": (1, "preview|vorschau|aperçu|vista previa|anteprima|voorbeeld|visualiza"),
    "Qualtrics test response": (2, r"\btest\b"),
    "Qualtrics synthetic response": (256, "synthetic"),
    "repeats the header": (0, "importid|^response type$"),
}
_REAL = re.compile(r"(?<![a-z])ip(?![a-z])|^(normal|imported|offline|ex)\b")
_STATUS = re.compile(r"ip.?ad+res+e?|(adresse|dirección|indirizzo|endereço)( de)? ip|survey preview")

_JSPSYCH_ONLY = {"timeelapsed", "internalnodeid", "pluginversion", "buttonpressed"}
_PLUGIN = re.compile(r".*((button|keyboard|slider).?response|survey.?(text|multi|likert|html)|categorize-).*")
_JSPSYCH = {
    "trial_type": ["trialtype"],
    "position": ["buttonpressed", "response"],
    "survey": ["responses", "response"],
}
_PSYCHOPY = re.compile(r"expname|psychopyversion|.+\.(keys|thisn)")


def is_jspsych(sheet: Sheet) -> bool:
    """By jsPsych's own columns or its plugins' names. A lab's sheet may have a trial_type too."""
    names = [bare(name) for name in sheet.names]
    if not _JSPSYCH_ONLY.isdisjoint(names) or (
        "trialindex" in names and ("rt" in names or "stimulus" in names)
    ):
        return True
    plugins, shown, answers = (
        sheet.sample(names.index(name)) if name in names else []
        for name in ("trialtype", "stimulus", "response")
    )
    return (
        any(_PLUGIN.fullmatch(fold(plugin[:80])) for plugin in plugins)
        or any(text.startswith("<") for text in shown)
        or (bool(plugins) and any(text.startswith('{"') for text in answers))
    )


def is_overview(sheet: Sheet) -> bool:
    """Whether it is one of Children Helping Science's tables of visits or of children."""
    return "child__hashed_id" in map(fold, sheet.names)


def is_psychopy(sheet: Sheet) -> bool:
    return any(_PSYCHOPY.fullmatch(fold(name[:200])) for name in sheet.names)


def platform_columns(sheet: Sheet, roles: Mapping[str, int], book: Codebook) -> dict[str, int]:
    """The positions of a platform's own columns. One that is listed under [keep] is left to the mapping."""
    names = set(map(bare, sheet.header))
    wanted = _LOOKIT | ({"event": ["eventnumber"]} if "frameid" in names else {})
    wanted["session"] = [bare(SESSION), *(["responseid"] if "childhashedid" in names else [])]
    if is_jspsych(sheet):
        wanted |= _JSPSYCH | {"buttons": ["choices", "buttonorder", "choiceorder", "buttonlabels", "buttons"]}
        if "trialtype" not in names:  # without the plugin, any number but a slider's may be a position
            plugin = "slider" if "sliderstart" in names and "buttonpressed" not in names else "button"
            sheet.derived["trial_type"] = constant(plugin)
    status = None if "question" in roles and "status" not in names else _find_status(sheet)
    ids = sheet.sample(roles["participant"]) if "participant" in roles else []
    sheet.qualtrics = names.isdisjoint((bare(SESSION), "childhashedid")) and (
        sheet.qualtrics
        or status is not None
        or len(names & _QUALTRICS_USUAL) > 1
        or not names.isdisjoint(_QUALTRICS_ONLY)
        or (bool(ids) and all(text.startswith("R_") for text in ids))
    )
    wanted |= _QUALTRICS if sheet.qualtrics else {"unknown status": _STATUS_NAMES}
    header = [bare(name) for name in sheet.header]
    found = {} if status is None or not sheet.qualtrics else {"status": status}
    for role, usual in wanted.items():
        if present := [name for name in usual if name in header]:
            found.setdefault(role, header.index(present[0]))
    if sheet.qualtrics and found.keys().isdisjoint(("status", "channel")):
        sheet.notes.append("This Qualtrics export has no Status column, so any previews and spam count.")
        found |= {"address": header.index("ipaddress")} if "ipaddress" in header else {}
    if "event" in found and "preview" not in found:
        sheet.notes.append("Frame data do not mark previews. Give the response overview with them.")
    kept = set(map(bare, book.keep))
    return {
        role: i
        for role, i in found.items()
        if role in (*_JSPSYCH, "session", "child") or header[i] not in kept
    }


def _find_status(sheet: Sheet) -> int | None:
    """Qualtrics's Status column under any name, by the words in it."""
    for index, name in enumerate(sheet.names):
        if bare(name) != "ipaddress" and any(
            _STATUS.fullmatch(fold(t[:40])) for t in set(sheet.sample(index))
        ):
            return index
    return None


def screen_platforms(rows: pd.DataFrame, log: ExclusionLog) -> pd.DataFrame:
    """The rows without those that a platform marks as nobody's answers."""
    for column in [column for column in ("status", "channel") if column in rows]:
        reasons = parse_rows(rows, [column], _why_not_real, object)
        for reason in _NOT_REAL:
            rows, reasons = log.drop(rows, reasons == reason, reason), reasons[reasons != reason]
    if "preview" in rows:
        previews = parse_rows(rows, ["preview"], lambda text: yes_or_no(text) == 1, bool)
        rows = log.drop(rows, previews, "preview")
    if "event" in rows:
        timed = parse_rows(rows, ["event"], lambda text: fold(text) not in MISSING, bool)
        rows = log.drop(rows, timed, "an event's timing, not an answer")
    if unfinished := int(parse_rows(rows, ["finished"], lambda text: yes_or_no(text) == 0, bool).sum()):
        log.notes.append(f"{unfinished} unfinished Qualtrics response(s) were kept, as far as they go.")
    return rows


def _why_not_real(text: str) -> str:
    flags = whole_number(text) or 0
    reasons = (
        why for why, (flag, words) in _NOT_REAL.items() if flags & flag or re.search(words, fold(text))
    )
    return next(reasons, "")


def refuse_unknown_status(rows: pd.DataFrame, header: Mapping[str, str]) -> None:
    """Stop where a status may mark a preview: in an unknown language, or with nothing else left of Qualtrics."""

    def is_unknown(text: str) -> bool:
        return not (fold(text) in MISSING or whole_number(text) is not None or _REAL.search(fold(text)))

    if "preview" in rows:
        refuse(
            rows,
            parse_rows(
                rows, ["preview"], lambda text: yes_or_no(text) is None and fold(text) not in MISSING, bool
            ),
            f"may be a preview: {quoted(header['preview'])} is neither true nor false, or the overview lacks this "
            'response. Under [keep] in a mapping, give that column\'s value for the rows that count, or "*" for all.',
            header["preview"],
        )
    if "address" in rows:
        name = quoted(header["address"])
        refuse(
            rows,
            (rows["address"] == "")
            & (rows["address"] != "").groupby(rows["file"].to_numpy()).transform("any"),
            "has no IP address, so it may be a Qualtrics preview. Export the Status column too. Or in a mapping put "
            f'{name} = [""] under [drop] to leave such rows out, or {name} = "*" under [keep] to count them.',
            header["address"],
        )
    column, doubtful = "status", parse_rows(rows, ["status"], is_unknown, bool)
    if "unknown status" in rows and not doubtful.any():
        column, codes = "unknown status", set(rows["unknown status"].unique())
        if "0" in codes and codes <= {"", "0", "1", "2", "4", "8", "9", "12", "16", "17"}:
            doubtful = parse_rows(rows, [column], _why_not_real, bool)
        else:
            doubtful = parse_rows(rows, [column], lambda text: fold(text) in ("preview", "spam"), bool)
    if doubtful.any():
        usual = plain_codes(rows[column][~doubtful], rows[~doubtful])
        refuse(
            rows,
            doubtful,
            "its status may be Qualtrics's mark for a preview or spam. Say which statuses count. "
            + template({"keep": {header[column]: usual[0] if len(usual) == 1 else ""}}),
            header[column],
        )
