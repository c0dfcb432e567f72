"""Lucas & Griffiths (2010): adults' ratings, and the model that the 2014 paper extends."""

from blicket.analysis.predict import predict
from blicket.papers.published import CELL, Reproduction, beside, printed, results, sse
from blicket.present.plots import answers
from blicket.study import load_study


def reproduce() -> Reproduction:
    study = load_study("lucas_griffiths2010")
    cells = results(study).merge(predict(study, "adults2010"), on=CELL).rename(columns={"mean": "observed"})
    figures = []
    for number, published in enumerate((".38", ".29", ".55"), 1):
        own = cells[cells["condition"].str.startswith(f"exp{number}_")]
        ours, bars = (sse(own["observed"], own[c]) / len(own) for c in ("prediction", "published_prediction"))
        why = f"The paper's own bars give {bars:.3f}."
        figures.append(printed(f"Exp. {number}: mean squared error", published, ours, why))
    for cell in cells[cells["condition"].str.startswith("exp4_")].to_dict("records"):
        name = f"Exp. 4, {cell['condition'].removeprefix('exp4_').replace('_', ' ')}: rating of D"
        remark = "People's mean beside the model's."
        figures.append(beside(name, cell["observed"], cell["prediction"], remark))
    return Reproduction(
        figures,
        {"lucas_griffiths2010_ratings": lambda: answers.bars(cells.to_dict("records"), study.scale)},
        ("lucas_griffiths2010: most ratings were read from the paper's figures. The model is adults2010.",),
    )
