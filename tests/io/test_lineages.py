"""The rank of each name in a lineage."""

import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io import read_taxonomy

NAMES = ["Bacteria", "Bacillota", "Clostridia", "Eubacteriales", "Lachnospiraceae", "Blautia"]
EXPECTED = dict(zip(["domain", "phylum", "class", "order", "family", "genus"], NAMES, strict=True))
PLAIN = ";".join(NAMES)
PREFIXED = [f"{rank[0]}__{name}" for rank, name in EXPECTED.items()]


def parse_lineage(write_file, lineage):
    """Return the ranks of `lineage`, read from a file in which it occurs twice."""
    path = write_file(f"Feature ID\tTaxon\na\t{lineage}\nb\t{lineage}\n")
    taxonomy = read_taxonomy(path)
    assert taxonomy.index.tolist() == ["a", "b"]
    return taxonomy.loc["a"].dropna().to_dict()


@pytest.mark.parametrize(
    "lineage",
    [
        f"Root;{PLAIN};",
        f"root; cellular organisms; {PLAIN}",
        f"Life;{PLAIN}",
        f"{PLAIN};;;;;",
        PLAIN.replace("Bacillota", "Terrabacteria group;Bacillota"),
        PLAIN.replace("Eubacteriales", "Clostridiidae;Eubacteriales;Eubacterineae"),
        "".join(f'"{name}"(100);' for name in NAMES),
        PLAIN.replace("Bacillota", '"Bacillota"'),
        ";".join(["r__Root", *PREFIXED]),
        ";".join(["cellular organisms", *PREFIXED]),
        "|".join([PREFIXED[0], "x__Terrabacteria", *PREFIXED[1:], "sh__SH1"]),
        '"' + "; ".join(PREFIXED),
        "'" + "; ".join(PREFIXED) + "'",
        str(PREFIXED),
        ".".join(PREFIXED),
        "|".join(PREFIXED).replace("__", "_"),
        ",".join(f"{name}(0.9900)" for name in PREFIXED).replace("__", ":"),
        ";".join(f"{rank.title()}__{name}" for rank, name in EXPECTED.items()),
        ";".join(f"D_{i}__{name}" for i, name in enumerate([*NAMES, *[""] * 9])),
        ";".join([*PREFIXED[:-1], "Blautia"]),
    ],
)
def test_notations_give_the_same_ranks(write_file, lineage):
    assert parse_lineage(write_file, lineage) == EXPECTED


@pytest.mark.parametrize(
    ("lineage", "absent_rank"),
    [
        (PLAIN.replace("Clostridia", ""), "class"),
        (PLAIN.replace("Clostridia;", ""), "class"),
        (PLAIN.replace("Bacteria;", ""), "domain"),
        (";".join(PREFIXED).replace("c__Clostridia", "__"), "class"),
        (";".join(PREFIXED).replace("c__Clostridia;", ""), "class"),
    ],
)
def test_absent_rank_does_not_shift_the_others(write_file, lineage, absent_rank):
    expected = {rank: name for rank, name in EXPECTED.items() if rank != absent_rank}
    assert parse_lineage(write_file, lineage) == expected


def test_brackets_and_paired_apostrophes_in_names_are_kept(write_file):
    assert parse_lineage(write_file, "d__B;g__[Ruminococcus]")["genus"] == "[Ruminococcus]"
    assert parse_lineage(write_file, "d__B;s__X 'a 1'")["species"] == "X 'a 1'"


def test_deep_lineages_have_numbered_ranks_unless_they_are_the_minority():
    deep = "Eukaryota;A;B;C;D;E;F;G"
    assert read_taxonomy(pd.DataFrame({"lineage": [deep]})).iloc[0]["rank8"] == "G"
    taxonomy = read_taxonomy(pd.DataFrame({"lineage": [PLAIN, PLAIN, deep]}))
    assert taxonomy.iloc[0].to_dict() == EXPECTED
    assert taxonomy.iloc[2].dropna().to_dict() == {"domain": "Eukaryota"}


def test_declared_ranks_are_used():
    columns = {"lineage": ["Bacteria;Terra;Blautia"], "rank_lineage": ["domain;clade;genus"]}
    ranks = read_taxonomy(pd.DataFrame(columns)).iloc[0].to_dict()
    assert ranks == {"domain": "Bacteria", "genus": "Blautia"}


def test_stray_quotes_do_not_merge_rows(write_file):
    with pytest.raises(InputError, match=r"line 2 .* quotation"):
        read_taxonomy(write_file('id,Taxon\na,"k__B;g__X\nb,k__B;g__Y"\nc,k__B\n'))
