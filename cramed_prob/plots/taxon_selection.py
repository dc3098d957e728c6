"""Selection of the taxa that a figure shows."""

from typing import NamedTuple

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.plots.labels import Labeller, Labels, create_labeller
from cramed_prob.results.draws import Taxa, check_result
from cramed_prob.results.findings import MAX_CLOSEST_Q
from cramed_prob.results.result import Result, Results

MAX_FACETS = 12


class TaxonSelection(NamedTuple):
    """Taxa, their labels, and a heading if they are not simply the mediators."""

    taxa: list[str]
    names: list[str]
    heading: str
    labeller: Labeller


def check_single_result(result: object) -> None:
    if isinstance(result, Results):
        keys = format_names(result)
        raise InputError(f"result must be one Result; got Results. Index it by one of {keys}.")
    check_result(result)


def convert_to_results(results: Results | Result) -> Results:
    if isinstance(results, Result):
        return Results({results.study.outcome_name: results})
    if not isinstance(results, Results):
        raise InputError(f"results must be Results or a Result; got a {type(results).__name__}.")
    return results


def select_taxa(result: Result, taxa: Taxa, labels: Labels, max_count: int = 60) -> TaxonSelection:
    """Select `taxa`, or by default the first `max_count` of `result.default_taxa`."""
    check_single_result(result)
    heading, mediator_count = "", len(result.mediators)
    if taxa is not None:
        if not (selected := result.study.taxa[result.get_taxon_indices(taxa)].tolist()):
            raise InputError(f"taxa must name at least one taxon, or be None; got {taxa!r}.")
    else:
        selected = result.default_taxa[:max_count]
        if mediator_count > max_count:
            heading = f"The top {max_count} of {mediator_count} mediators"
        elif not mediator_count:
            reason = "closest taxa by q" if result.closest_taxa else f"no q below {MAX_CLOSEST_Q:g}"
            if result.procedure.posterior:
                reason = "the most probable taxa"
            elif not result.table["tested"].any():
                reason = "no taxon passed the screen"
            heading = f"No mediator was selected; {reason}"
    labeller = create_labeller(result, labels)
    return TaxonSelection(selected, labeller.label_taxa(selected), heading, labeller)
