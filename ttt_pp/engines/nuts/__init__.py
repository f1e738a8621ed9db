"""NUTS on the model itself. It takes nothing from any other engine, which it serves to check.

References
----------
Hoffman and Gelman (2014), The No-U-Turn sampler.
"""
