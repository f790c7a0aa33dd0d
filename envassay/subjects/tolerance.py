"""How closely two runs of one subject agree when nothing is wrong, by device."""

# A GPU sums in no fixed order. Elsewhere only the solver's warm start separates two runs.
TOLERANCE = {"cpu": 1e-4, "cuda": 5e-3}
