"""The text that a figure shows for each name: the user's label, or else a short form."""

from collections.abc import Iterable, Mapping

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.results.formatting import describe_effect_unit, shorten_text
from cramed_prob.results.result import Result, Results

type Labels = Mapping[str, str] | pd.Series | None


class Labeller:
    """Looks up names in `labels`. Surplus keys are allowed, so that one mapping serves all plots.

    `display_names` is indexed by id. `other_names` are the further keys that the plot can use.
    """

    def __init__(
        self, labels: Labels, display_names: pd.Series, other_names: Iterable[str] = ()
    ) -> None:
        if not isinstance(labels, Mapping | pd.Series | None):
            raise InputError(f"labels must map names to text; got a {type(labels).__name__}.")
        items = pd.Series({} if labels is None else labels, dtype=object).dropna().items()
        self._labels = {str(name): str(text) for name, text in items}
        self._display_names = display_names
        known_names = [*other_names, *display_names, *display_names.index] if self._labels else []
        if self._labels and self._labels.keys().isdisjoint(known_names):
            raise InputError(
                f"No key of labels is a name in this figure; got {format_names(self._labels, 3)}. "
                f"Its names are {format_names(dict.fromkeys(known_names), 8)}."
            )

    def label_taxa(self, taxa: Iterable[str]) -> list[str]:
        names = self._display_names[list(taxa)].items()
        return [self._labels.get(str(taxon), self._labels.get(name, name)) for taxon, name in names]

    def label_name(self, name: str, width: int) -> str:
        """Label a column or a level. A key that is a taxon's id applies to that taxon only."""
        if name in self._labels and name not in self._display_names:
            return self._labels[name]
        return shorten_text(name, width)

    def label_unit(self, result: Result, width: int) -> str:
        return describe_effect_unit(result, self.label_name(result.study.outcome_name, width))

    def format_effect_label(self, result: Result) -> str:
        """Return the label of an axis of effects."""
        return f"Difference in {self.label_unit(result, 30)}"


def create_labeller(source: Result | Results, labels: Labels) -> Labeller:
    """Return the labeller of the taxa, exposure, levels, outcomes and members of `source`."""
    members = source if isinstance(source, Results) else {source.study.outcome_name: source}
    names = []
    for key, result in members.items():
        contrast = result.study.contrast
        names += [contrast.column, contrast.reference, contrast.exposed]
        names += [result.study.outcome_name, str(key)]
    return Labeller(labels, source.display_names, names)
