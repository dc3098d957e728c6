"""Simulated studies with known mediators and effects."""

from cramed_prob.simulate.abundances import convert_to_abundances
from cramed_prob.simulate.clusters import ClusterDesign
from cramed_prob.simulate.paper import paper_design
from cramed_prob.simulate.plasmodes import plasmode
from cramed_prob.simulate.record import Simulated

__all__ = ["ClusterDesign", "Simulated", "convert_to_abundances", "paper_design", "plasmode"]
