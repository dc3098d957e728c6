"""Tests of the two paths and selection across taxa. This layer depends only on arrays."""
