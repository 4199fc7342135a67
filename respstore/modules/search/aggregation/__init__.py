"""The pipeline behind FT.AGGREGATE and FT.HYBRID.

`plan.py` reads a request's steps, and `pipeline.py` makes a chain of stages from them. Each stage
pulls rows from the one before it, so a cursor does only the work that its next batch needs.
"""
