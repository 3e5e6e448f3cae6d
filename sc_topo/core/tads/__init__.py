"""TEC-O on arrays.

`band` reads a contact map near its diagonal, `evidence` finds where a boundary stands out from
noise, `partition` is the exact dynamic programme, and `nesting` runs them level by level.
"""
