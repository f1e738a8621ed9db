"""Solving with the prior times the sites, in time and memory linear in the history.

The precision is ``H = K⁻¹ + Aᵀ W A``, with ``K`` the prior's covariance, ``A`` the design and ``W``
the precision of the sites' locations given the skills. It splits as ``H = M + N``, where ``M``
holds each competitor's *block*, and ``N`` what joins two blocks. With ``M⁻¹ = R Rᵀ``, all work is
done on the *white* matrix ``B = Rᵀ H R = I + Rᵀ N R``. That never needs ``K⁻¹``, so ``K`` may be
singular. ``B`` is near ``I`` but for its *slow modes*, in which whole communities move together.
"""
