"""Render each model's plate diagram from its code. Needs the program Graphviz.

python models/draw_plates.py
"""

from pathlib import Path

import numpy as np
import numpyro

from cramed_prob.models.mediator import Design, MediatorPriors, mediator_model
from cramed_prob.models.mediator_families import MEDIATOR_FAMILIES
from cramed_prob.models.outcome import outcome_model
from cramed_prob.models.outcome_families import StudentTFamily
from cramed_prob.models.outcome_priors import OutcomePriors

design = Design(np.array([0.0, 1.0, 1.0]), np.zeros((3, 0)), np.zeros(3))
scales = MediatorPriors().build_scales(design.layout)
models = {
    "mediator": (mediator_model, (MEDIATOR_FAMILIES["zinb"], design, scales, None, np.ones(3))),
    "outcome": (
        outcome_model,
        (np.eye(3, 4), 2, StudentTFamily(), OutcomePriors(), np.zeros(2), np.ones(3)),
    ),
}
for name, (model, arguments) in models.items():
    graph = numpyro.render_model(model, arguments, render_distributions=True)
    graph.render(Path(__file__).with_name(name), format="png", cleanup=True)
