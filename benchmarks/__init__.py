"""Speed comparisons. Run them with `python -m benchmarks [NAME...]`.

docs/explanation/performance.md has their figures. The profiles that the modules here quote are from
the machine that it names.
"""
