"""The background compilation builds the kernels that an analysis then needs."""

import subprocess
import sys

import pytest

import cramed_prob as cp
from cramed_prob.core.compilation import compile_kernel, needs_compilation
from cramed_prob.posterior import precompilation

PROGRAM = """
import cramed_prob as cp
from cramed_prob.models.outcome_families import student_t
from cramed_prob.posterior import class_kernels, step_kernels, precompilation

precompilation.compile_sampler()
study = cp.simulate.paper_design(60, 25)
cp.mediate(study.counts, study.metadata, exposure="exposure", outcome="outcome", progress=False)
kernels = step_kernels.begin_step, step_kernels.finish_step, class_kernels.draw_hyperparameters
print([len(kernel.signatures) for kernel in (*kernels, student_t._draw_precisions)])
"""


def test_analysis_needs_no_further_signature():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert output.strip() == "[1, 1, 1, 1]"


def test_kernel_needs_compilation_until_its_first_call(tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    kernel = compile_kernel()(__import__("doubling").double)
    assert needs_compilation(kernel)
    assert kernel(2) == 4 and not needs_compilation(kernel)


@pytest.mark.parametrize(("jobs", "is_cold", "expected"), [(2, 1, 1), (2, 0, 0), (1, 1, 0)])
def test_process_starts_only_if_useful_and_ends_with_the_block(
    monkeypatch, jobs, is_cold, expected
):
    processes, start_process = [], subprocess.Popen

    def record_process(*arguments, **options):
        processes.append(start_process(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record_process)
    monkeypatch.setattr(precompilation, "needs_compilation", lambda kernel: is_cold)
    with cp.computing(jobs=jobs), precompilation.compile_sampler_in_background():
        assert [process.poll() for process in processes] == [None] * expected
    assert all(process.poll() is not None for process in processes)
