"""Reading taxonomies, labelling taxa and summing to a rank."""

from dataclasses import replace

import pandas as pd
import pytest
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.io import load_counts, read_counts, read_taxonomy, sum_to_rank, taxon_labels

TABLE = """#OTU ID\tS1\tS2\ttaxonomy
a\t1\t0\tk__Bacteria; f__Lachno; g__Clostridium; s__
b\t2\t10\tk__Bacteria; f__Lachno; g__Clostridium; s__hathewayi
c\t4\t0\tk__Bacteria; f__Rumino; g__Clostridium; s__Clostridium leptum
d\t8\t20\tk__Bacteria; f__Lachno; g__; s__
e\t16\t0\tk__Bacteria; f__Lachno
f\t32\t40\tUnassigned
g\t64\t0\tk__Bacteria; f__Rumino; g__Gemmiger
"""


@pytest.mark.parametrize(
    "text",
    [
        "Feature ID,Taxon,Confidence\n01,d__Bacteria; p__Bacillota,0.9\n02,d__Archaea; p__,1\n",
        "id,Taxon\n01,D_0__Bacteria;D_1__Bacillota\n02,D_0__Archaea;D_1__uncultured\n",
        "OTU\tSize\tTaxonomy\n01\t5\tBacteria(100);Bacillota(98);\n02\t3\tArchaea(100);\n",
        "taxon,Rank1,Rank2\n01,d__Bacteria,p__Bacillota\n02,d__Archaea,p__\n",
        "taxon,source_id,Phylum,DOMAIN,sequence\n01,x,Bacillota,Bacteria,AC\n02,y,NA,Archaea,GT\n",
    ],
)
def test_taxonomy_layouts(write_file, text):
    assert read_taxonomy(write_file(text)).fillna("?").to_dict("split") == {
        "index": ["01", "02"],
        "columns": ["domain", "phylum"],
        "data": [["Bacteria", "Bacillota"], ["Archaea", "?"]],
    }


@pytest.mark.parametrize("footer", ["Total\t\t1.9", "Exported on 3 May", "```", "2 rows\n---"])
@pytest.mark.parametrize("last_row", ["b\t\t1", "b 2\tUnassigned\t1"])
def test_footer_rows_are_dropped_and_unclassified_taxa_are_kept(write_file, last_row, footer):
    path = write_file(f"Feature ID\tTaxon\tConfidence\na\tg__Dorea\t0.9\n{last_row}\n{footer}\n")
    with pytest.warns(UserWarning, match="dropped the footer row"):
        taxonomy = read_taxonomy(path)
    assert taxonomy["genus"].fillna("?").to_dict() == {"a": "Dorea", last_row.split("\t")[0]: "?"}


def test_taxonomy_is_parsed_from_lineage_ids(write_file):
    path = write_file("#OTU ID\tS1\tS2\nk__B;g__Blautia\t1\t2\nk__B;__\t3\t4\n")
    assert taxon_labels(load_counts(path).taxonomy).tolist() == ["Blautia", "B"]
    pd.testing.assert_frame_equal(read_taxonomy(path), load_counts(path).taxonomy)


def test_labels(write_file):
    assert taxon_labels(read_taxonomy(write_file(TABLE))).tolist() == [
        *("Clostridium", "Clostridium hathewayi", "Clostridium leptum"),
        *("Lachno", "Lachno", "f", "Gemmiger"),
    ]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_sum_to_rank(write_file, is_sparse):
    table = load_counts(write_file(TABLE))
    if is_sparse:
        table = replace(table, values=sparse.csr_array(table.values))
    genera = sum_to_rank(table, "Genus")
    assert isinstance(genera.values, sparse.csr_array) == is_sparse
    assert read_counts(genera).to_dict("list") == {
        "Clostridium (Lachno)": [3, 10],
        "Clostridium (Rumino)": [4, 0],
        "unclassified Lachno": [24, 20],
        "unclassified": [32, 40],
        "Gemmiger": [64, 0],
    }
    assert genera.taxonomy.loc["Gemmiger"].tolist() == ["Bacteria", "Rumino", "Gemmiger"]


def test_missing_rank_error_lists_ranks(write_file):
    table = load_counts(write_file(TABLE))
    with pytest.raises(InputError, match=r"no rank 'order'\. Choose from 'kingdom', 'family'"):
        sum_to_rank(table, "order")
    with pytest.raises(InputError, match="needs a taxonomy"):
        sum_to_rank(replace(table, taxonomy=None), "genus")
    with pytest.raises(InputError, match="contains no taxonomy"):
        read_taxonomy(write_file("taxon,S1,S2\na,1,2\n"))
