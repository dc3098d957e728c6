"""Microbiome file formats, from published files and from generated ones."""

import sys

import anndata
import biom
import numpy as np
import pandas as pd
import pytest
import rdata
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.io import load_counts, read_counts, read_metadata, read_taxonomy

# samples, taxa, reads, has taxonomy, has metadata
READABLE = {
    "biom_json_sparse.biom": (6, 5, 27, True, True),
    "biom_json_dense.biom": (6, 5, 27, True, True),
    "biom_hdf5_rich.biom": (6, 5, 27, True, True),
    "biom_hdf5_moving_pictures.biom": (34, 759, 157298, False, False),
    "biom_converted_taxonomy.txt": (200, 299, 464206, True, False),
    "biom_converted_lineage.txt": (12, 99, 170226, True, False),
    "qiime_classic_otu_table.txt.gz": (28, 500, 1397640, True, False),
    "qiime2_table.qza": (34, 759, 157298, False, False),
    "mothur_single_label.shared": (100, 100, 48953, False, False),
    "dada2_seqtab.rds": (20, 232, 124237, False, False),
    "dada2_seqtab.csv": (20, 232, 124237, False, False),
    "bracken_combined.tsv": (4, 2, 403, False, False),
    "excel_carbom.xlsx": (55, 287, 2944506, True, True),
    "phyloseq_soilrep.RData": (56, 16825, 98022, False, True),
    "phyloseq_esophagus.RData": (3, 58, 677, False, False),
    "anndata_combo.h5ad": (96, 87, 666416, True, True),
    "phyloseq_refseq.rda": (185, 651, 1106581, True, True),
    "tree_summarized_experiment.rda": (27, 151, 485932, True, True),
}
COUNTS = pd.DataFrame([[1, 0, 2], [0, 3, 4]], ["007", "s2"], ["a", "b", "c"])
METADATA = pd.DataFrame({"age": [1.5, 2], "ill": [True, False]}, COUNTS.index)
TAXONOMY = pd.DataFrame({"genus": ["A", "B", "C"]}, COUNTS.columns)


@pytest.mark.parametrize("name", READABLE)
def test_real_files(shared, name):
    table = load_counts(shared / "formats" / name)
    has_parts = table.taxonomy is not None, table.metadata is not None
    assert (*table.values.shape, table.values.sum(), *has_parts) == READABLE[name]
    assert sparse.issparse(table.values) == name.endswith((".biom", ".qza", ".h5ad"))
    assert table.metadata is None or set(table.metadata.index) == set(table.samples)
    assert table.taxonomy is None or table.taxonomy.iloc[:, 0].notna().mean() > 0.9


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("qiime2_taxonomy.qza", r"FeatureData\[Taxonomy\]"),
        ("metaphlan_merged.txt", "relative abundances"),
        ("phyloseq_enterotype.RData", "relative abundances"),
        ("mothur_multi_label.shared.gz", "Pass `label`.*'0.03'"),
    ],
)
def test_unsupported_real_files_are_rejected(shared, name, message):
    with pytest.raises(InputError, match=message):
        load_counts(shared / "formats" / name)


@pytest.mark.parametrize("name", [name for name in READABLE if name[-3:] not in "txt csv tsv"])
def test_truncated_files_are_rejected(shared, write_file, name):
    data = (shared / "formats" / name).read_bytes()
    with pytest.raises(InputError):
        load_counts(write_file(data[: len(data) // 2], name))


@pytest.mark.parametrize(("label", "taxa"), [("unique", 593), ("0.00", 340), ("0.10", 58)])
def test_mothur_labels(shared, label, taxa):
    table = load_counts(shared / "formats/mothur_multi_label.shared.gz", label=label)
    assert (*table.values.shape, table.values.sum()) == (3, taxa, 677)


def test_qiime_files_have_matching_ids(shared):
    table = load_counts(shared / "formats/qiime2_table.qza")
    metadata = read_metadata(shared / "formats/qiime2_metadata.tsv")
    taxonomy = read_taxonomy(shared / "formats/qiime2_taxonomy.qza")
    assert metadata.shape == (34, 10)
    assert set(metadata.index) == set(table.samples)
    assert taxonomy.loc[table.taxa, "genus"].iloc[0] == "Bacteroides"


def test_h5ad_equals_source_text_files(shared):
    h5ad_path, study = shared / "formats/anndata_combo.h5ad", shared / "studies/combo"
    pd.testing.assert_frame_equal(read_counts(h5ad_path), read_counts(study / "counts.tsv.gz"))
    pd.testing.assert_frame_equal(read_metadata(h5ad_path), read_metadata(study / "metadata.tsv"))
    pd.testing.assert_frame_equal(read_taxonomy(h5ad_path), read_taxonomy(study / "taxonomy.tsv"))


def test_phyloseq_equals_exported_text_files(shared):
    study = shared / "studies/diabimmune"
    phyloseq, counts = load_counts(study / "Infant.rda"), read_counts(study / "counts.tsv.gz")
    taxonomy, metadata = (
        read_taxonomy(study / "taxonomy.tsv"),
        read_metadata(study / "metadata.tsv"),
    )
    assert counts.shape == (1098, 876)
    assert read_counts(phyloseq).loc[counts.index, counts.columns].equals(counts)
    assert phyloseq.taxonomy.loc[taxonomy.index].equals(taxonomy)
    assert phyloseq.metadata["csection"].to_dict() == metadata["csection"].to_dict()


def assert_expected_tables(source):
    table = load_counts(source)
    assert read_counts(table).to_dict() == COUNTS.to_dict()
    assert table.metadata.to_dict() == read_metadata(source).to_dict() == METADATA.to_dict()
    assert table.taxonomy.to_dict() == read_taxonomy(source).to_dict() == TAXONOMY.to_dict()


def test_biom_table():
    lineages = [{"taxonomy": [f"g__{genus}"]} for genus in TAXONOMY["genus"]]
    records = METADATA.astype(str).to_dict("records")
    assert_expected_tables(
        biom.Table(COUNTS.T.to_numpy(), [*COUNTS], [*COUNTS.index], lineages, records)
    )


def test_anndata_and_its_layers():
    data = anndata.AnnData(COUNTS.to_numpy(), obs=METADATA.copy(), var=TAXONOMY.copy())
    assert_expected_tables(data)
    data.layers["counts"], data.X = data.X, np.log1p(data.X)
    assert read_counts(data, label="counts").to_dict() == COUNTS.to_dict()
    with pytest.raises(InputError, match="not a whole number"):
        load_counts(data)


@pytest.mark.parametrize("titles", [("Samples", "Taxonomy", "OTUs"), ("One", "Two", "Three")])
def test_workbook_sheets_are_found_by_name_or_content(tmp_path, titles):
    path = tmp_path / "study.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as workbook:
        METADATA.to_excel(
            workbook, sheet_name=titles[0], index_label="sample", startrow=2, startcol=1
        )
        TAXONOMY[::-1].to_excel(workbook, sheet_name=titles[1], index_label="otu")
        COUNTS.T.to_excel(workbook, sheet_name=titles[2], index_label="otu")
    assert_expected_tables(path)


def test_multiple_count_sheets_require_label(tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as workbook:
        COUNTS.to_excel(workbook, sheet_name="gut", index_label="sample")
        (2 * COUNTS).to_excel(workbook, sheet_name="skin", index_label="sample")
    assert read_counts(path, label="skin").to_dict() == (2 * COUNTS).to_dict()
    with pytest.raises(InputError, match="'gut', 'skin'"):
        load_counts(path)


def test_r_data_frames(tmp_path):
    path = tmp_path / "study.RData"
    rows = COUNTS.index.astype(object)
    rdata.write_rda(path, {"reads": COUNTS.set_axis(rows), "design": METADATA.set_axis(rows)})
    assert read_counts(path, label="reads").to_dict() == COUNTS.to_dict()
    assert read_metadata(path, label="design").to_dict() == METADATA.to_dict()
    with pytest.raises(InputError, match="'reads', 'design'"):
        load_counts(path)


def test_r_character_matrix(write_file):
    """`saveRDS(taxa, ascii = TRUE, compress = FALSE)` of a matrix like DADA2's taxonomy."""

    def encode_strings(*texts):
        return f"16 {len(texts)} " + " ".join(f"262153 {len(text)} {text}" for text in texts)

    tokens = (
        f"A 2 262914 131840 528 {encode_strings('F1', 'F2', 'G1', 'G2')[3:]} "
        "1026 1 262153 3 dim 13 2 2 2 1026 1 262153 8 dimnames 19 2 "
        f"{encode_strings('a', 'b')} {encode_strings('Family', 'Genus')} 254 "
    )
    taxonomy = read_taxonomy(write_file(tokens.replace(" ", "\n"), "taxa.rds"))
    assert taxonomy.to_dict("list") == {"family": ["F1", "F2"], "genus": ["G1", "G2"]}


def test_subclass_is_read_and_class_with_same_name_is_rejected():
    subclass = type("Subclass", (anndata.AnnData,), {})
    assert read_counts(subclass(COUNTS)).to_dict() == COUNTS.to_dict()
    with pytest.raises(InputError, match="from a Table"):
        load_counts(type("Table", (), {"__module__": "biom.other"})())


def test_missing_library_is_named(write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "biom", None)
    with pytest.raises(InputError, match="pip install biom-format"):
        load_counts(write_file("{}", "table.biom"))
