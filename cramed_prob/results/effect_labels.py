"""The names of the effects that interaction terms and an effect modifier add."""

from typing import NamedTuple

from cramed_prob.effects.decomposition import OVERALL_EFFECTS
from cramed_prob.results.interval_table import ALL_TAXA, format_effect_name
from cramed_prob.study.record import Study

INTERACTION_EFFECTS = ["pure_indirect", "mediated_interaction"]


class EffectLabel(NamedTuple):
    taxon: str
    effect: str
    subgroup: str = ""  # a level, or a difference of two

    @property
    def name(self) -> str:
        return format_effect_name(self.effect, self.subgroup)


def list_effect_labels(study: Study) -> list[EffectLabel]:
    """Return the label of each column of `Effects.conditional`."""
    interactions, names = study.interactions, study.taxa
    labels = [
        EffectLabel(names[taxon], effect)
        for effect in INTERACTION_EFFECTS
        for taxon in interactions.exposure_taxa
    ]
    levels = interactions.levels
    for subgroup in [*levels, *(f"{level} - {levels[0]}" for level in levels[1:])]:
        labels += [EffectLabel(ALL_TAXA, effect, subgroup) for effect in OVERALL_EFFECTS]
        labels += [EffectLabel(names[each], "nie", subgroup) for each in interactions.subgroup_taxa]
    return labels
