"""The distributions of a taxon's values, one per file, and their registry."""

from cramed_prob.models.mediator_families.hurdle_lognormal import HurdleLogNormalFamily
from cramed_prob.models.mediator_families.nb import NBFamily
from cramed_prob.models.mediator_families.protocol import MediatorFamily
from cramed_prob.models.mediator_families.zinb import ZINBFamily
from cramed_prob.models.mediator_families.zip import ZIPFamily

MEDIATOR_FAMILIES: dict[str, MediatorFamily] = {
    "zinb": ZINBFamily(),
    "nb": NBFamily(),
    "zip": ZIPFamily(),
    "hurdle_lognormal": HurdleLogNormalFamily(),
}
DEFAULT_ABUNDANCE_FAMILY = "hurdle_lognormal"
