"""Columns that are not taxa, rows that contain other rows, separators and encodings."""

import pandas as pd
import pytest

from cramed_prob.core.errors import InputError
from cramed_prob.io import load_counts, read_counts, read_metadata

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("header", "variables"),
    [
        ("k__B;p__X,k__B;p__Y,Unassigned;__,score,pack_years", ["score", "pack_years"]),
        ("k__B;p__X,k__B;p__Y,a,b,c,d", ["a", "b", "c", "d"]),
        ("score,k__B;p__X,k__B;p__Y,Other", ["score"]),
        (f"{'ACGT' * 9},{'TGCA' * 9},score", ["score"]),
        ("Age,score,OTU1,OTU2,OTU3", ["Age", "score"]),
        ("Blautia,time_point,Dorea", ["time_point"]),
        ("spike,OTU1,OTU2,OTU3", []),
        ("Blautia,f__Lachnospiraceae,o__Clostridiales", []),
        ("k__B;p__X,Chloroplast,k__B;p__Y", []),
    ],
)
def test_whole_number_variables_are_not_taxa(write_file, header, variables):
    names = header.split(",")
    rows = [",".join([f"s{i}", *[str(i)] * len(names)]) for i in (1, 2)]
    table = load_counts(write_file("\n".join([f"sample,{header}", *rows])))
    assert table.taxa.tolist() == [name for name in names if name not in variables]
    assert ([] if table.metadata is None else list(table.metadata)) == variables


def test_variable_in_a_row_is_not_a_taxon(write_file):
    table = load_counts(write_file("taxon,s1,s2\nsex,F,M\nBlautia,1,2\nDorea,3,4\n"))
    assert table.values.tolist() == [[1, 3], [2, 4]]
    assert table.metadata["sex"].to_dict() == {"s1": "F", "s2": "M"}


def test_text_columns_beside_samples_are_annotations(write_file):
    path = write_file("otu,s1,s2,note,hit\na,1,2,checked,k__B;g__X\nb,3,4,,k__B;g__Y\n")
    with pytest.warns(UserWarning, match="text columns 'note' .* ignored"):
        table = load_counts(path)
    assert table.samples.tolist() == ["s1", "s2"]
    assert table.taxonomy["genus"].tolist() == ["X", "Y"]
    with pytest.raises(InputError, match="column 'note' is 'checked'"):
        load_counts(path, sample_ids=["s1", "note"])


def test_data_frame_with_ids_in_its_first_column():
    frame = pd.DataFrame({"mouse": ["m1", "m2"], "Blautia": [1, 2]})
    assert read_counts(frame).to_dict() == {"Blautia": {"m1": 1, "m2": 2}}


@pytest.mark.parametrize(
    "lineages",
    [["d__B", "d__B;p__X", "d__B;p__Y"], ["Fungi", "Fungi;Ascomycota", "Fungi;Basidiomycota"]],
)
def test_parent_is_dropped_only_if_it_contains_its_children(lineages):
    def read_taxa(parent_counts):
        frame = pd.DataFrame([parent_counts, [10, 15], [20, 25]], lineages)
        return load_counts(frame, orientation="taxa").taxa.tolist()

    with pytest.warns(UserWarning, match="93.3% of the total"):
        assert read_taxa([35, 40]) == lineages[1:]
    with pytest.warns(UserWarning, match="reads assigned to no lower rank"):
        assert read_taxa([2, 0]) == lineages


def test_lowest_rank_is_found_by_prefix_not_by_depth():
    lineages = ["k__B", "k__B|s__a", "k__B|f__F", "k__B|f__F|g__G", "k__B|f__F|g__G|s__b"]
    frame = pd.DataFrame({"s1": [5, 2, 3, 3, 3]}, lineages)
    assert read_counts(frame).to_dict("list") == {lineages[1]: [2], lineages[4]: [3]}


def test_level_with_an_unknown_prefix_is_not_counted_twice():
    frame = pd.DataFrame({"s1": [5, 5, 3]}, ["k__B", "k__B|s__a", "k__B|s__a|x__group"])
    assert read_counts(frame).to_dict("list") == {"k__B|s__a": [5]}


def test_pathway_without_strata_is_kept():
    frame = pd.DataFrame({"s1": [5, 2, 3, 4]}, ["P1", "P1|g__A.s__a", "P1|g__B.s__b", "P2"])
    assert read_counts(frame).to_dict("list") == {"P1": [5], "P2": [4]}


def test_rank_column_marks_rows_as_clades(write_file):
    rows = ["1,phylum,Bacteria;X,9,9", "2,class,Bacteria;X;A,4,4", "3,class,Bacteria;X;B,5,5"]
    text = "\n".join(["taxonomy_id,rank,lineage,s1,s2", *rows])
    assert load_counts(write_file(text)).taxa.tolist() == ["2", "3"]
    assert len(load_counts(write_file(text.replace("rank", "name"))).taxa) == 3
    with pytest.raises(InputError, match="'rank' lists several ranks"):
        load_counts(write_file(text.replace("lineage", "name")), orientation="taxa")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mouse,a;b,c\nm1,x;y,1\nm2,z;w,2\n", {"a;b": "x;y", "c": 1}),
        ("sample,a;b\nm1,x;y\nm2,z;w\n", {"a;b": "x;y"}),
        ("mouse;weight, kg;n\nm1;1,5;2\nm2;2,5;3\n", {"weight, kg": 1.5, "n": 2}),
        ("mouse;weight, kg\nm1;1,5\nm2;2,5\n", {"weight, kg": 1.5}),
    ],
)
def test_separator_when_every_line_has_two_candidates(write_file, text, expected):
    assert read_metadata(write_file(text)).loc["m1"].to_dict() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["µ", "é", "Müller °C ±½ \u2013", "×§¶!!?é#$%&*"])  # noqa: RUF001
def test_encodings(write_file, encoding, text):
    data = f"sample\t{text}\r\ns1\t{text}\r\n".encode(encoding)
    assert read_metadata(write_file(data)).to_dict() == {text: {"s1": text}}
