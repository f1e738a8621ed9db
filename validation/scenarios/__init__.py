"""The scenarios of ``ttt-pp validate``. ``python -m validation.scenarios`` regenerates them."""
