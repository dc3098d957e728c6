"""Formatting of names and numbers."""

import hashlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cramed_prob as cp
from cramed_prob.plots.scales import format_tick
from cramed_prob.results.formatting import (
    format_number,
    format_percent,
    format_posterior_probability,
    format_probability,
)
from cramed_prob.results.names import build_display_names

from . import cases


def build_lineage_names(*lineages):
    taxonomy = cp.read_taxonomy(pd.DataFrame({"taxonomy": lineages}, lineages))
    return build_display_names(lineages, taxonomy).tolist()


@settings(max_examples=30, deadline=None)
@given(
    st.lists(st.text(max_size=4), min_size=1, max_size=6, unique=True),
    st.text(min_size=0, max_size=60),
    st.booleans(),
)
def test_names_that_differ_only_in_the_middle_stay_short_and_distinct(middles, ends, has_label):
    ids = [ends + middle + ends for middle in middles]
    taxonomy = pd.DataFrame({"genus": "Bacteroides"}, ids) if has_label else None
    names = build_display_names(ids, taxonomy)
    assert names.is_unique
    assert all(len(name) <= 40 and name.isprintable() for name in names)


def test_sequence_name_ends_with_prefix_of_qiime_id():
    digests = [hashlib.md5(sequence.encode()).hexdigest()[:6] for sequence in cases.SEQUENCES]
    names = build_display_names(cases.SEQUENCES).tolist()
    assert names == [f"ACGTACGTAC...#{digest}" for digest in digests]


@pytest.mark.parametrize(
    ("taxon", "label", "name"),
    [
        ("otu1", "Escherichia coli", "Escherichia coli (otu1)"),
        ("otu100", "Phascolarctobacterium succinatutens", "P. succinatutens (otu100)"),
        ("4b5eeb300368260019c1fbc7a3c718fc", "Bacteroides", "Bacteroides (4b5eeb30)"),
        ("unclassified Lachnospiraceae", "Lachnospiraceae", "unclassified Lachnospiraceae"),
    ],
)
def test_display_name_abbreviates_label_and_id(taxon, label, name):
    assert build_display_names([taxon], pd.DataFrame({"genus": label}, [taxon])).item() == name


def test_lineage_is_named_by_lowest_rank():
    assert build_lineage_names(
        "d__Bacteria;f__Erysipelotrichaceae;g__Clostridium_AQ",
        "d__Bacteria;f__Lachnospiraceae;g__",
        "d__Bacteria;f__Lachnospiraceae;g__Ruminococcus",
        "d__Bacteria;f__Oscillospiraceae;g__Ruminococcus",
    ) == [
        "Clostridium_AQ",
        "unclassified Lachnospiraceae",
        "Ruminococcus (Lachnospiraceae)",
        "Ruminococcus (Oscillospiraceae)",
    ]
    assert build_lineage_names("k__Bacteria; g__Blautia; s__obeum") == ["Blautia obeum"]


def test_lineages_with_equal_parents_get_digests():
    names = build_lineage_names("p__A;f__F;g__X", "p__B;f__F;g__X")
    assert len(set(names)) == 2 and all(name.startswith("X #") for name in names)


def test_name_never_equals_id_of_another_taxon():
    ids = ["f__F;g__Blautia", "Blautia"]
    taxonomy = pd.DataFrame({"family": "F", "genus": "Blautia"}, ids)
    assert build_display_names(ids, taxonomy).tolist() == ["Blautia (F)", "Blautia"]


def test_probability_never_prints_as_zero_or_one():
    texts = [format_posterior_probability(value) for value in (0, 0.004, 0.5, 0.996, 1)]
    assert texts == ["<0.01", "<0.01", "0.50", ">0.99", ">0.99"]


@given(st.floats(1e-300, 1e300), st.sampled_from([-1, 1]))
def test_effects_keep_three_digits(size, sign):
    printed = float(format_number(sign * size).replace(",", ""))
    assert printed == pytest.approx(sign * size, rel=0.0051, abs=0)


def test_small_numbers_do_not_print_as_zero():
    assert [format_probability(p) for p in (3e-9, 0.0)] == ["3e-09", "<1e-300"]
    assert [format_percent(x) for x in (0.00004, 0.996, 1, -0.0)] == [
        "0.004%",
        ">99%",
        "100%",
        "0%",
    ]
    assert [format_tick(x) for x in (1e-6, 0, 1500)] == ["10⁻⁶", "0", "1,500"]
