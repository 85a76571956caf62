"""The scratch array in which links and families work on up to CHUNK rows at a time.

A row's log-probability ℓ depends on a few of its cuts, each held in a *slot*: the cuts below and
above its answer in the cumulative family, and all K − 1 cuts in the others. The scratch array has
one line for each slot. A line is a run of planes of CHUNK values, at the offsets named here.
Constant offsets let the compiler see that planes never overlap, and so vectorise.

The caller fills CUT, and DIRECTION with a vector v, which is all ones for a shift of every cut.
With D = Σ_m v_m ∂/∂c_m, the derivative along v, a family writes

    FIRST   ∂ℓ/∂c_m        SECOND  D ∂ℓ/∂c_m        THIRD  D² ∂ℓ/∂c_m
    LEFT, RIGHT            ∂²ℓ/∂c_m∂c_n = LEFT_m · RIGHT_n  for m < n

and ℓ itself into the LOG_P plane of slot 0.
"""

CHUNK = 128

# A cache line of padding keeps the planes from sharing cache sets.
PLANE = CHUNK + 8
LINE = 18 * PLANE

CUT, EXPONENT, MASS, DENSITY, SLOPE, CURVATURE = range(0, 6 * PLANE, PLANE)
FIRST, SECOND, THIRD, LEFT, RIGHT = range(6 * PLANE, 11 * PLANE, PLANE)
LOG_P, DIRECTION, SPARE_0, SPARE_1, SPARE_2, SPARE_3, SIZE = range(11 * PLANE, LINE, PLANE)

FAR = 1e30
"""Stands for the infinite cuts beyond the first and last category."""
